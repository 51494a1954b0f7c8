"""The Parquet files of a store. `tables` reads and writes them, and the rest holds them to one layout."""

import lazy_loader  # type: ignore[import-untyped]

__getattr__ = lazy_loader.attach(__name__, ["tables"])[0]  # for `storage.tables`, as pyarrow is slow to import

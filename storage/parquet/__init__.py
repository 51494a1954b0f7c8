"""The Parquet files of a store. `tables` reads and writes them, and the rest holds them to one layout."""

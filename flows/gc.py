"""`veritok.gc`, which runs as the flow of its name if a Prefect API answers. `storage.gc` does the work."""

from collections.abc import Sequence

from veritok._util.models import one_or_many
from veritok.flows import orchestration
from veritok.flows.compute import Compute
from veritok.storage.gc import Garbage, check_retention, collect
from veritok.storage.store import Store, StoreLike


def gc(store: StoreLike = None, *, keep: int | None = None, names: Sequence[str] = (), delete: bool = False) -> Garbage:
    """Find what no ref needs: intermediate results, the work of failed builds, and the data of removed refs.

    Args:
        store: A folder or an s3:// URL.
        keep: Also release all but the last `keep` entries of each ref. By default every entry keeps its data.
        names: Apply `keep` to these refs only.
        delete: Really delete. Nothing is deleted while a build is live, or if a needed manifest can't be read.
    """
    opened, names = Store.open(store), list(one_or_many(names))
    check_retention(keep)
    if Compute().is_flow_if_reachable():  # a full disk stops the server too
        return orchestration.deployed.gc(opened.backend.url, keep=keep, names=names, delete=delete)
    return collect(opened, keep, names, delete=delete)

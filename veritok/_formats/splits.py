# SHIM: the whole module, for `veritok._formats.choosing`.
from veritok._formats.choosing import Splits as Splits

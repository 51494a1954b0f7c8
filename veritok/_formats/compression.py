# SHIM: the whole module, for `veritok._formats.streams`.
from veritok._formats.streams import meter_for as meter_for
from veritok._formats.streams import unpack_limit as unpack_limit

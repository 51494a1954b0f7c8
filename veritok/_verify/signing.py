# SHIM: the whole module, for `veritok.storage.signing`.
from veritok.storage.signing import keygen as keygen

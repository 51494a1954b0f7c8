# SHIM: the whole module, for `veritok._util.text`.
from veritok._util.text import describe_share as describe_share
from veritok._util.text import first_few as first_few
from veritok._util.text import format_size as format_size
from veritok._util.text import plural as plural

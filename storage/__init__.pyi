from . import signing as signing
from .parquet import tables as tables

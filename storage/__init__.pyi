from . import signing as signing
from .backends import s3 as s3
from .backends import web_file as web_file
from .parquet import tables as tables

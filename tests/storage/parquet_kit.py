"""A small Parquet file, and ways to change it and check it."""

import struct

import pyarrow as pa

from tests import parquet_forgery as f
from tests.parquet_forgery import Parts, written
from veritok.storage.parquet import layout as parquet
from veritok.storage.parquet.pages import check_pages
from veritok.storage.parquet.tables import token_schema

TOKENS = pa.table([["a", "b"], [[1, 2], [3]], [2, 1]], schema=token_schema("uint16"))
ID, INPUT_IDS, N_TOKENS = range(3)


def check(data, schema=TOKENS.schema):
    for group in parquet.read_layout(bytes(data), schema):
        for chunk in group:
            check_pages(chunk)


def numbers(*values):
    return struct.pack(f"<{len(values)}I", *values)


def with_pages(column, *pages):
    parts = Parts(written(TOKENS, data_page_version="2.0" if f.V2 in pages[0].header else "1.0"))
    parts.pages[0][column] = list(pages)
    return parts.lay_out()


def edited(where, fields):
    """The small file with some fields of a struct in its footer replaced, or with None, removed."""
    parts = Parts(written(TOKENS, data_page_version="2.0"))
    where(parts).update(fields)
    for number in [number for number, value in fields.items() if value is None]:
        del where(parts)[number]
    return parts


def footer(parts):
    return parts.footer


def sizes(column):
    return lambda parts: parts.meta(column)[f.SIZE_STATISTICS]

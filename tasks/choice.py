"""Choices made by hash. Each has a tag of its own, so that being picked by one says nothing about another."""

import hashlib
from typing import Literal

Purpose = Literal["share", "validation", "sample"]


def rank(purpose: Purpose, document_id: str) -> int:
    """A number below 2**64 that depends on nothing but the purpose and the id."""
    return int.from_bytes(hashlib.sha256(f"veritok.{purpose}.v1:{document_id}".encode()).digest()[:8], "big")


def is_chosen(purpose: Purpose, document_id: str, share: float) -> bool:
    return share >= 1 or (share > 0 and rank(purpose, document_id) < int(share * 2**64))

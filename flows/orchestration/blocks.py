"""Secrets from Prefect blocks. A deployment's parameters name a block; its value stays in the worker's memory."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from prefect import get_client
from prefect.exceptions import ObjectNotFound

from veritok.errors import InputError

SECRET = "secret/"

# The fields of prefect-aws's AwsCredentials and MinIOCredentials, which are read without that package.
_VARIABLES = {
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "minio_root_user": "AWS_ACCESS_KEY_ID",
    "minio_root_password": "AWS_SECRET_ACCESS_KEY",
}


def signing_key(source: str | None) -> str | bytes | None:
    """The key in the block `secret/NAME`; anything else is a path on the worker."""
    if source and source.startswith(SECRET):
        return str(_read_block(source).get("value")).encode()
    if source and "-----BEGIN" in source:
        raise InputError("Prefect stores parameters in the clear: replace this key, and name a Secret block instead")
    return source or None


@contextmanager
def aws_credentials(block: str | None) -> Iterator[None]:
    """Put a block's keys in the AWS environment, where the pool's workers inherit them."""
    if not block:
        yield
        return
    keys = _aws_keys(block)
    before = {name: os.environ.pop(name, None) for name in set(_VARIABLES.values())}
    os.environ.update(keys)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


def _aws_keys(block: str) -> dict[str, str]:
    fields = _read_block(block)
    if block.startswith(SECRET):
        value = fields.get("value")
        with suppress(ValueError, RecursionError):
            value = json.loads(value) if isinstance(value, str) else value
        fields = value if isinstance(value, dict) else {}
    keys = {
        _VARIABLES[name.lower()]: str(value) for name, value in fields.items() if name.lower() in _VARIABLES and value
    }
    if not {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} <= keys.keys():
        raise InputError(f"the block {block} doesn't hold both aws_access_key_id and aws_secret_access_key")
    return keys


def _read_block(block: str) -> dict[str, Any]:
    kind, _, name = block.partition("/")
    if kind not in ("secret", "aws-credentials", "minio-credentials") or not name:
        raise InputError("name a block as secret/NAME, aws-credentials/NAME or minio-credentials/NAME")
    try:
        with get_client(sync_client=True) as client:
            return dict(client.read_block_document_by_name(name, kind).data)
    except ObjectNotFound:
        raise InputError(f"Prefect has no block {block}; `prefect block ls` shows those it has") from None

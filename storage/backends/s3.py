"""A store in an S3 bucket, or in a service that speaks S3.

s3fs finds the credentials and holds the connections. The requests are made one by one here, because its file
objects publish a partial upload when they are collected, and its `exists` takes "forbidden" for "missing".
"""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import aiohttp
import s3fs
from botocore import exceptions as boto
from fsspec.asyn import sync

from veritok._util import retry
from veritok._util.retry import TransientError
from veritok._util.urls import redact, split_s3_url
from veritok.errors import ForbiddenError, InputError, UnreachableError, VeritokError
from veritok.storage.backends.base import AbsentError, Backend, FullError, Listed, rechunk

PART_BYTES = 32 * 2**20
"""S3 takes 10,000 parts, so the largest object is 312 GiB. R2 wants all parts but the last to be of one size."""

PATIENCE_SECONDS = 600
"""How long a store that has answered is waited for. One that never has is more likely mistyped."""
_PATIENCE_ON_HEARSAY_SECONDS = 180
"""On a worker that the store has yet to answer. Its driver was answered, but this machine may have no way there."""

_READ_BYTES = 8 * 2**20
_BUSY_CODES = ("ConditionalRequestConflict", "IncompleteBody", "RequestTimeout", "SlowDown")
_BAD_TOKEN_CODES = ("ExpiredToken", "InvalidToken")  # these come with 400, not 403


class _RefusalError(UnreachableError):
    """An answer that some requests expect, such as that there is no such key."""

    def __init__(self, message: str, code: str = "") -> None:  # unpickling passes the message alone
        super().__init__(message)
        self.code = code


def connect(url: str) -> tuple[s3fs.S3FileSystem, str]:
    """The file system for an S3 URL, and the path within it."""
    path, options = split_s3_url(url)
    timeouts = {"connect_timeout": retry.timeout(), "read_timeout": retry.timeout()}
    # Several services mishandle botocore's own checksums, and every object is checked by its SHA-256 anyway.
    checksums = dict.fromkeys(("request_checksum_calculation", "response_checksum_validation"), "when_required")
    # Retries are left to `retry`, which treats every server alike.
    config = {**timeouts, **checksums, "retries": {"total_max_attempts": 1}, "max_pool_connections": 32}
    return s3fs.S3FileSystem(**options, config_kwargs=config), path


class S3Backend(Backend):
    """Each key is an object below the URL's prefix. `create` is a conditional write."""

    def __init__(self, url: str, patience: float = 0) -> None:
        self.url = url
        self._patience = patience
        self._system, path = connect(url)
        self._bucket, _, folder = path.partition("/")
        self._prefix = f"{folder}/" if folder else ""
        self._is_probed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return S3Backend, (self.url, _PATIENCE_ON_HEARSAY_SECONDS)  # connections don't survive the trip

    def stream(self, key: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        same_version: dict[str, str] = {}
        while stop is None or start < stop:
            end = start + _READ_BYTES if stop is None else min(stop, start + _READ_BYTES)
            try:
                answer = self._call("get_object", key, Range=f"bytes={start}-{end - 1}", **same_version)
            except _RefusalError as refusal:
                if refusal.code == "InvalidRange":
                    return
                if refusal.code == "NoSuchKey":
                    raise AbsentError(key) from None
                raise
            yield answer["Body"]
            if len(answer["Body"]) < end - start:
                return
            start, same_version = end, {"IfMatch": answer["ETag"]}

    def size(self, key: str) -> int | None:
        try:
            return int(self._call("head_object", key)["ContentLength"])
        except _RefusalError as refusal:
            if refusal.code != "404":
                raise
            return None

    def write(self, key: str, blocks: Iterable[bytes]) -> None:
        parts = rechunk(blocks, PART_BYTES)
        first, second = next(parts, b""), next(parts, None)
        if second is None:
            self._call("put_object", key, Body=first)
        else:
            self._write_in_parts(key, chain([first, second], parts))

    def _write_in_parts(self, key: str, parts: Iterable[bytes]) -> None:
        upload = self._call("create_multipart_upload", key)["UploadId"]
        try:
            written = []
            for number, part in enumerate(parts, 1):
                answer = self._call("upload_part", key, UploadId=upload, PartNumber=number, Body=part)
                written.append({"PartNumber": number, "ETag": answer["ETag"]})
            self._call("complete_multipart_upload", key, UploadId=upload, MultipartUpload={"Parts": written})
        except BaseException as error:
            # If the answer to the completion was lost, the repeat finds the upload gone and the object there.
            if isinstance(error, _RefusalError) and error.code == "NoSuchUpload" and self.exists(key):
                return
            with suppress(UnreachableError):  # `sweep` gets what this leaves
                self._call_once("abort_multipart_upload", key, UploadId=upload)
            raise

    def create(self, key: str, data: bytes) -> bool:
        if not self._is_probed:
            self._probe()
            self._is_probed = True
        return self._create(key, data)

    def _probe(self) -> None:
        """Refuse a service that lets a conditional write replace a key. Every writer starts with one, its lease."""
        key = f"leases/probe-{secrets.token_hex(16)}"
        try:
            fault = "ignores" if self._create(key, b"") and self._create(key, b"") else None
        except _RefusalError as refusal:
            if refusal.code not in ("NotImplemented", "501"):
                raise
            fault = "refuses"
        with suppress(UnreachableError):
            self._call_once("delete_object", key)
        if fault:
            raise InputError(
                f"{redact(self.url)} can't be written safely: its service {fault} conditional writes (If-None-Match), "
                "without which two writers can lose a ref's history. Use a service that has them, or build in a "
                "folder and upload that folder with the service's own tool; reading from it works"
            )

    def _create(self, key: str, data: bytes) -> bool:
        # If an answer is lost, the repeated request loses to the first one. The mark tells that from a rival's win.
        mark = secrets.token_hex(16)
        try:
            self._call("put_object", key, Body=data, IfNoneMatch="*", Metadata={"writer": mark})
        except _RefusalError as refusal:
            if refusal.code != "PreconditionFailed":
                raise
            return mark in self._call("head_object", key)["Metadata"].values()
        return True

    def delete(self, key: str) -> None:
        self._call("delete_object", key)

    def list(self, folder: str) -> Iterator[Listed]:
        page: dict[str, str] = {}
        while True:
            answer = self._call("list_objects_v2", None, Prefix=f"{self._prefix}{folder}/", **page)
            for entry in answer.get("Contents", []):
                if not entry["Key"].endswith("/"):  # consoles make such keys to stand for folders
                    yield Listed(entry["Key"][len(self._prefix) :], entry["Size"], entry["LastModified"].timestamp())
            if not answer["IsTruncated"]:
                return
            page = {"ContinuationToken": answer["NextContinuationToken"]}

    def sweep(self, before: float) -> None:
        # MinIO lists uploads only for a whole key or a whole bucket, so the prefix is applied here.
        for upload in [*self._uploads()]:
            if upload["Key"].startswith(f"{self._prefix}objects/") and self._begun(upload) < before:
                self._call("abort_multipart_upload", upload["Key"][len(self._prefix) :], UploadId=upload["UploadId"])

    def _begun(self, upload: dict[str, Any]) -> float:
        """SeaweedFS dates only the parts. An upload that has none may be a moment old, and takes no room."""
        if "Initiated" in upload:
            return float(upload["Initiated"].timestamp())
        parts = self._call("list_parts", upload["Key"][len(self._prefix) :], UploadId=upload["UploadId"])
        return float(min((part["LastModified"].timestamp() for part in parts.get("Parts", [])), default="inf"))

    def _uploads(self) -> Iterator[dict[str, Any]]:
        page: dict[str, str] = {}
        while True:
            answer = self._call("list_multipart_uploads", None, **page)
            yield from answer.get("Uploads", [])
            following = {name: answer.get(f"Next{name}", "") for name in ("KeyMarker", "UploadIdMarker")}
            if not answer.get("IsTruncated") or following == page:
                return
            page = following

    def _call(self, operation: str, key: str | None, **arguments: Any) -> Any:
        return retry.retrying(partial(self._call_once, operation, key, **arguments), self._patience)

    def _call_once(self, operation: str, key: str | None, **arguments: Any) -> Any:
        if key is not None:
            arguments["Key"] = self._prefix + key
        action = "read" if operation.startswith(("get", "head", "list")) else "write"
        try:
            answer = sync(self._system.loop, self._request, operation, arguments)
        except (boto.ClientError, boto.BotoCoreError, aiohttp.ClientError, OSError, ValueError) as error:
            raise translate(error, f"can't {action} {redact(self.url).rstrip('/')}/{key or ''}") from None
        self._patience = PATIENCE_SECONDS
        return answer

    async def _request(self, operation: str, arguments: dict[str, Any]) -> Any:
        await self._system.set_session()
        client = await self._system.get_s3(self._bucket)
        answer = await getattr(client, operation)(Bucket=self._bucket, **arguments)
        if "Body" in answer:
            async with answer["Body"]:
                return {**answer, "Body": await answer["Body"].read()}
        return answer


def translate(error: BaseException, failure: str) -> VeritokError:
    """What one of the libraries' errors means. `failure` says what couldn't be done."""
    match error:
        case boto.ClientError():
            return _answered(error, failure)
        case boto.NoCredentialsError() | boto.PartialCredentialsError():
            hint = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or add ?profile=NAME or ?anonymous=true to the URL"
            return ForbiddenError(f"{failure}: no credentials were found; {hint}")
        case boto.ProfileNotFound() | boto.ParamValidationError() | ValueError():
            return InputError(f"{failure}: {redact(' '.join(str(error).split()))}")
    reason = redact(str(error)) or "the server was silent"
    return TransientError(f"{failure}: {reason}", reached=not isinstance(error, boto.ConnectionError))


def _answered(error: boto.ClientError, failure: str) -> UnreachableError:
    # Only the code is passed on: the text of a refusal can quote the access key.
    code = str(error.response.get("Error", {}).get("Code"))
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    message = f"{failure}: the server answered {status}" + ("" if code == str(status) else f" {code}")
    if status in (401, 403) or code in _BAD_TOKEN_CODES:
        return ForbiddenError(f"{message}; check the credentials, and their rights to this bucket")
    if code == "NoSuchBucket":
        return UnreachableError(f"{failure}: there is no such bucket; create it first")
    if status == 507:
        return FullError(f"{message}, as it is full")
    if status == 429 or (status >= 500 and status != 501) or code in _BUSY_CODES:
        return TransientError(message)
    return _RefusalError(message, code)

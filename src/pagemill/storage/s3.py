"""S3, through fsspec's s3fs, which is imported when the first URL is met.

Requests go through `call_s3`. The file-like methods of s3fs take `*` and `[` in keys for patterns, hold
whole listings in memory and cannot state every condition.
"""

import errno
import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pydantic import SecretStr

from pagemill.settings import Settings
from pagemill.storage.locations import S3, Stamp, is_text, split_url

# An upload has at most 10,000 parts, so this allows 156 GiB.
_PART_BYTES = 16 << 20
_READ_BYTES = 1 << 20
_MAX_KEY_BYTES = 1024


class MissingObjectError(FileNotFoundError):
    """The server answers, and has no such object."""


class ConditionFailedError(OSError):
    """Another writer came first."""


@dataclass(frozen=True)
class Object:
    url: str
    stamp: Stamp
    etag: str
    metadata: Mapping[str, str] = field(default_factory=dict)


def connect(settings: Settings) -> "Client":
    return _client(
        settings.s3_endpoint_url, settings.s3_region, settings.s3_access_key, settings.s3_secret_key
    )


@lru_cache(maxsize=4)
def _client(endpoint: str | None, region: str | None, key: str | None, secret: SecretStr | None) -> "Client":
    import fsspec

    config = {"connect_timeout": 5, "read_timeout": 30, "retries": {"total_max_attempts": 2}}
    # Many S3 servers other than Amazon's refuse the checksum trailers that are otherwise sent.
    config |= {"request_checksum_calculation": "when_required"}
    try:
        system = fsspec.filesystem(
            "s3",
            endpoint_url=endpoint,
            key=key,
            secret=secret and secret.get_secret_value(),
            client_kwargs={"region_name": region} if region else {},
            config_kwargs=config,
            skip_instance_cache=True,
        )
    except ImportError:
        raise OSError(errno.ENOSYS, "S3 needs the `s3` extra: pip install '.[s3]'") from None
    # Few, since whoever calls waits for absent storage in its own way.
    system.retries = 2
    return Client(system)


class Client:
    """Safe to share between threads. Every failure is an OSError."""

    def __init__(self, system: Any) -> None:
        self._system = system

    def head(self, url: str) -> Object:
        answer = self.call("head_object", url)
        return _object(url, answer["ContentLength"], answer)

    def find(self, url: str) -> Object | None:
        try:
            return self.head(url)
        except MissingObjectError:
            return None

    def is_folder(self, url: str) -> bool:
        """True for a bucket or a prefix of keys, False for an object."""
        key = split_url(url)[1]
        if next(self._list(url, MaxKeys=1), None) is not None or not key:
            return True
        self.head(url)
        return False

    def children(self, folder: str, page_size: int = 1000) -> Iterator[Object | str]:
        """The objects directly in a folder, and the URLs of its subfolders."""
        return self._list(folder, Delimiter="/", MaxKeys=page_size)

    def descendants(self, folder: str, after: str = "") -> Iterator[Object]:
        options = {"StartAfter": split_url(after)[1]} if after else {}
        return (found for found in self._list(folder, **options) if isinstance(found, Object))

    def _list(self, folder: str, **options: Any) -> Iterator[Object | str]:
        bucket, prefix = split_url(f"{folder}/")
        while True:
            page = self._request("list_objects_v2", Bucket=bucket, Prefix=prefix, **options)
            for row in page.get("Contents", ()):
                yield _object(f"{S3}{bucket}/{row['Key']}", row["Size"], row)
            for row in page.get("CommonPrefixes", ()):
                yield f"{S3}{bucket}/{row['Prefix'][:-1]}"
            if not page.get("IsTruncated"):
                return
            options["ContinuationToken"] = page["NextContinuationToken"]

    def read(self, url: str, **options: str) -> Iterator[bytes]:
        from fsspec.asyn import sync

        body = self.call("get_object", url, **options)["Body"]
        try:
            with _translated():
                while chunk := sync(self._system.loop, body.read, _READ_BYTES):
                    yield chunk
        finally:
            self._system.loop.call_soon_threadsafe(body.close)

    def read_head(self, url: str, count: int) -> bytes:
        try:
            return b"".join(self.read(url, Range=f"bytes=0-{count - 1}"))
        except OSError:
            # An empty object has no range to give.
            if self.head(url).stamp.size:
                raise
            return b""

    @contextmanager
    def open_write(self, url: str, *, replacing: str | None = None, **properties: Any) -> Iterator["Upload"]:
        """`replacing` is the ETag that the object must still have, or "" if there must be none."""
        condition = {} if replacing is None else {"IfMatch": replacing} if replacing else {"IfNoneMatch": "*"}
        upload = Upload(self, url, properties)
        try:
            yield upload
            upload.finish(condition)
        except BaseException:
            upload.abandon()
            raise

    def remove(self, urls: Iterable[str]) -> None:
        """Objects of one bucket."""
        remaining = iter(urls)
        while batch := [split_url(url) for url in itertools.islice(remaining, 1000)]:
            wanted = {"Objects": [{"Key": key} for _, key in batch], "Quiet": True}
            for refused in self._request("delete_objects", Bucket=batch[0][0], Delete=wanted).get(
                "Errors", ()
            ):
                raise OSError(errno.EACCES, f"S3 did not delete {refused['Key']}: {refused.get('Code')}")

    def call(self, method: str, url: str, **options: Any) -> Any:
        bucket, key = split_url(url)
        if not is_text(key):
            raise OSError(errno.EILSEQ, "S3 takes only names that are valid UTF-8")
        if len(key.encode()) > _MAX_KEY_BYTES:
            raise OSError(errno.ENAMETOOLONG, f"S3 takes only names of up to {_MAX_KEY_BYTES} bytes")
        return self._request(method, Bucket=bucket, Key=key, **options)

    def _request(self, method: str, **options: Any) -> Any:
        with _translated():
            return self._system.call_s3(method, **options)


class Upload:
    """One request for a small object, and a part at a time for a large one."""

    def __init__(self, client: Client, url: str, properties: Mapping[str, Any]) -> None:
        self.etag = ""
        self._client = client
        self._url = url
        self._properties = properties
        self._buffer = bytearray()
        self._id: str | None = None
        self._parts: list[dict[str, Any]] = []

    def write(self, data: bytes, /) -> int:
        self._buffer += data
        # Some servers want all parts but the last to be of one size.
        while len(self._buffer) >= _PART_BYTES:
            self._send_part()
        return len(data)

    def finish(self, condition: Mapping[str, str]) -> None:
        if self._id is None:
            answer = self._call("put_object", Body=bytes(self._buffer), **self._properties, **condition)
        else:
            if self._buffer:
                self._send_part()
            parts = {"Parts": self._parts}
            answer = self._call(
                "complete_multipart_upload", UploadId=self._id, MultipartUpload=parts, **condition
            )
        self.etag = answer["ETag"].strip('"')

    def abandon(self) -> None:
        if self._id is not None:
            with suppress(OSError):
                self._call("abort_multipart_upload", UploadId=self._id)

    def _send_part(self) -> None:
        if self._id is None:
            self._id = self._call("create_multipart_upload", **self._properties)["UploadId"]
        number = len(self._parts) + 1
        body = bytes(memoryview(self._buffer)[:_PART_BYTES])
        del self._buffer[:_PART_BYTES]
        answer = self._call("upload_part", UploadId=self._id, PartNumber=number, Body=body)
        self._parts.append({"PartNumber": number, "ETag": answer["ETag"]})

    def _call(self, method: str, **options: Any) -> Any:
        return self._client.call(method, self._url, **options)


def _object(url: str, size: int, answer: Mapping[str, Any]) -> Object:
    etag = answer.get("ETag", "").strip('"')
    # S3 tells whole seconds. The digits below them come from the ETag, so that a quick rewrite shows too.
    modified_ns = int(answer["LastModified"].timestamp()) * 10**9 + zlib.crc32(etag.encode()) % 10**9
    metadata = {name.lower(): value for name, value in answer.get("Metadata", {}).items()}
    return Object(url, Stamp(size, modified_ns), etag, metadata)


@contextmanager
def _translated() -> Iterator[None]:
    from aiohttp import ClientError as TransferError
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

    try:
        yield
    except NoCredentialsError:
        raise OSError(errno.EACCES, "no S3 keys were found; set s3_access_key and s3_secret_key") from None
    except (OSError, ValueError, BotoCoreError, ClientError, TransferError) as error:
        answer = getattr(error.__cause__ or error, "response", None)
        if not isinstance(answer, dict) or "Error" not in answer:
            raise OSError(errno.EIO, f"S3 cannot be reached: {error or type(error).__name__}") from None
        raise _refusal(answer["Error"].get("Code", ""), answer["Error"].get("Message", "")) from None


def _refusal(code: str, message: str) -> OSError:
    match code:
        case "NoSuchKey" | "404":
            return MissingObjectError(errno.ENOENT, "no such object")
        case "NoSuchBucket":
            return OSError(errno.ENOENT, "no such bucket")
        case "PreconditionFailed" | "ConditionalRequestConflict" | "412":
            return ConditionFailedError(errno.EBUSY, "the object was changed meanwhile")
        case "AccessDenied" | "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "ExpiredToken" | "403":
            return OSError(errno.EACCES, f"S3 denies access ({code}); check the keys and their rights")
        case "KeyTooLongError":
            return OSError(errno.ENAMETOOLONG, "the name is too long for this S3 server")
    return OSError(errno.EIO, f"S3 answered {code}: {message}")

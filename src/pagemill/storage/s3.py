"""S3, through botocore, which is imported when the first URL is met."""

import base64
import errno
import hashlib
import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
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
# Codes that come with the status of a client's error, though a later attempt may succeed.
_TRANSIENT = (
    "BadDigest",
    "ExpiredToken",
    "IncompleteBody",
    "InvalidPart",
    "NoSuchUpload",
    "Quota",
    "RequestTimeout",
    "RequestTimeTooSkewed",
    "SlowDown",
    "Throttl",
    "TokenRefreshRequired",
)


class MissingObjectError(FileNotFoundError):
    """The server answers, and has no such object."""


class ConditionFailedError(OSError):
    """Another writer came first."""


class S3RefusedError(OSError):
    """The server will give the same answer until a person changes a right, a setting or the object."""


class AccessDeniedError(S3RefusedError, PermissionError):
    """The keys are missing or wrong, or lack a right."""


class MissingBucketError(S3RefusedError, FileNotFoundError):
    """The server answers, and has no such bucket."""


@dataclass(frozen=True)
class Object:
    url: str
    stamp: Stamp
    etag: str
    metadata: Mapping[str, str] = field(default_factory=dict)


def connect(settings: Settings) -> "S3Client":
    return _client(
        settings.s3_endpoint_url, settings.s3_region, settings.s3_access_key, settings.s3_secret_key
    )


@lru_cache(maxsize=4)
def _client(
    endpoint: str | None, region: str | None, key: str | None, secret: SecretStr | None
) -> "S3Client":
    try:
        from botocore.config import Config
        from botocore.session import Session
    except ImportError:
        raise OSError(errno.ENOSYS, "S3 needs the `s3` extra: pip install '.[s3]'") from None
    config = Config(
        connect_timeout=5,
        read_timeout=30,
        max_pool_connections=32,
        # Few, since whoever calls waits for absent storage in its own way.
        retries={"mode": "standard", "total_max_attempts": 2},
        # Many servers other than Amazon's refuse checksum trailers. Writes carry Content-MD5 instead,
        # which all of them know and which satisfies Object Lock.
        request_checksum_calculation="when_required",
    )
    with _translated():
        client = Session().create_client(
            "s3",
            region_name=region,
            endpoint_url=endpoint,
            aws_access_key_id=key,
            aws_secret_access_key=secret and secret.get_secret_value(),
            config=config,
        )
    client.meta.events.register("before-call.s3.DeleteObjects", _add_content_md5)
    return S3Client(client)


def _content_md5(body: bytes) -> str:
    return base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()


def _add_content_md5(params: dict[str, Any], **context: Any) -> None:
    """For a request whose body botocore makes."""
    params["headers"]["Content-MD5"] = _content_md5(params["body"])


class S3Client:
    """Wraps botocore's client. Safe to share between threads. Every failure is an OSError."""

    def __init__(self, system: Any) -> None:
        self._system = system

    def head(self, url: str) -> Object:
        try:
            answer = self.call("head_object", url)
        except S3RefusedError:
            # An answer to HEAD has no body, so only GET tells the cause, which may be a transient one.
            self.call("get_object", url, Range="bytes=0-0")["Body"].close()
            raise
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
        if self.find(url) is None:
            raise MissingObjectError(errno.ENOENT, "no such object, and no object has this prefix")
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
        with closing(self.call("get_object", url, **options)["Body"]) as body, _translated():
            yield from body.iter_chunks(_READ_BYTES)

    def read_head(self, url: str, count: int) -> bytes:
        try:
            return b"".join(self.read(url, Range=f"bytes=0-{count - 1}"))
        except OSError:
            # An empty object has no range to give.
            if self.head(url).stamp.size:
                raise
            return b""

    @contextmanager
    def open_write(
        self, url: str, *, replacing: str | None = None, **properties: Any
    ) -> Iterator["ObjectWriter"]:
        """`replacing` is the ETag that the object must still have, or "" if there must be none."""
        condition = {} if replacing is None else {"IfMatch": replacing} if replacing else {"IfNoneMatch": "*"}
        upload = ObjectWriter(self, url, properties)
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
            answer = self._request("delete_objects", Bucket=batch[0][0], Delete=wanted)
            for row in answer.get("Errors", ()):
                kind = AccessDeniedError if row.get("Code") == "AccessDenied" else OSError
                raise kind(errno.EACCES, f"S3 did not delete {row['Key']}: {row.get('Code')}")

    def call(self, method: str, url: str, **options: Any) -> Any:
        bucket, key = split_url(url)
        if not is_text(key):
            raise OSError(errno.EILSEQ, "S3 takes only names that are valid UTF-8")
        if len(key.encode()) > _MAX_KEY_BYTES:
            raise OSError(errno.ENAMETOOLONG, f"S3 takes only names of up to {_MAX_KEY_BYTES} bytes")
        return self._request(method, Bucket=bucket, Key=key, **options)

    def _request(self, method: str, **options: Any) -> Any:
        with _translated():
            return getattr(self._system, method)(**options)


class ObjectWriter:
    """One request for a small object, and a part at a time for a large one."""

    def __init__(self, client: S3Client, url: str, properties: Mapping[str, Any]) -> None:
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
            answer = self._send("put_object", bytes(self._buffer), **self._properties, **condition)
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
        answer = self._send("upload_part", body, UploadId=self._id, PartNumber=number)
        self._parts.append({"PartNumber": number, "ETag": answer["ETag"]})

    def _send(self, method: str, body: bytes, **options: Any) -> Any:
        return self._call(method, Body=body, ContentMD5=_content_md5(body), **options)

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
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, PartialCredentialsError
    from urllib3.exceptions import HTTPError

    try:
        yield
    except (NoCredentialsError, PartialCredentialsError):
        message = "no S3 keys were found; set s3_access_key and s3_secret_key"
        raise AccessDeniedError(errno.EACCES, message) from None
    except ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        details = error.response.get("Error", {})
        raise _error(status, details.get("Code") or str(status), details.get("Message", "")) from None
    except (OSError, ValueError, BotoCoreError, HTTPError) as error:
        raise OSError(errno.EIO, f"S3 cannot be reached: {str(error) or type(error).__name__}") from None


def _error(status: int, code: str, message: str) -> OSError:
    answer = f"S3 answered {code}: {message}"
    match code:
        case "NoSuchKey" | "404":
            return MissingObjectError(errno.ENOENT, "no such object")
        case "NoSuchBucket":
            return MissingBucketError(errno.ENOENT, "no such bucket")
        case "PreconditionFailed" | "ConditionalRequestConflict" | "412":
            return ConditionFailedError(errno.EBUSY, "the object was changed meanwhile")
        case "AccessDenied" | "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "403":
            detail = f"{code}: {message.rstrip('.')}" if message else code
            return AccessDeniedError(
                errno.EACCES, f"S3 denies access ({detail}); check the keys and their rights"
            )
        case "ExpiredToken":
            return OSError(errno.EACCES, f"S3 denies access ({code}); renew the credentials")
        case "KeyTooLongError":
            return OSError(errno.ENAMETOOLONG, "the name is too long for this S3 server")
        case "InvalidObjectState":
            advice = "the object is archived, as in Glacier; restore it, then retry the job"
            return S3RefusedError(errno.EINVAL, f"{advice} ({code})")
        case "InvalidRequest" | "InvalidArgument" | "MissingContentMD5" | "NotImplemented":
            return S3RefusedError(errno.EINVAL, answer)
    is_permanent = status in (301, 400, 401, 403, 404, 405) and not any(part in code for part in _TRANSIENT)
    return (S3RefusedError if is_permanent else OSError)(errno.EIO, answer)

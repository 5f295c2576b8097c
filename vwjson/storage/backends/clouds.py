"""S3, GCS and Azure Blob Storage. They are read only in byte ranges, with one request for each."""

from typing import Any

from vwjson.storage.backends.base import ByteChunks, Entry, Store, create_file_changed_error
from vwjson.storage.backends.error_classification import (
    HTTP_NOT_FOUND,
    HTTP_RANGE_NOT_SATISFIABLE,
)


class _BucketStore(Store):
    """An object store whose keys may imply unnamed directories, as `a//b` does.

    fsspec's `ls` reports such a directory under its parent's path, and cannot list it.
    """

    has_atomic_uploads = True

    def list_entries(self, path: str) -> list[Entry]:
        if path.endswith("/"):
            return self._list_unnamed_directory(path)
        all_entries = [self._parse_info(info) for info in self.filesystem.ls(path, detail=True)]
        entries = [entry for entry in all_entries if entry.path != path]
        if len(entries) < len(all_entries) and self._list_unnamed_directory(f"{path}/"):
            entries.append(Entry(f"{path}/", is_directory=True))
        return entries

    def _list_unnamed_directory(self, path: str) -> list[Entry]:
        named_ancestor = path.rstrip("/")
        trailing_slashes = path.removeprefix(named_ancestor)
        infos = self.filesystem.find(named_ancestor, prefix=trailing_slashes, detail=True)
        entries = set()
        for key, info in infos.items():
            if not key.startswith(f"{path}/"):
                continue
            name, separator, _ = key.removeprefix(f"{path}/").partition("/")
            if separator:
                entries.add(Entry(f"{path}/{name}", is_directory=True))
            elif name:
                entries.add(self._parse_info(info))
        return list(entries)


class S3Store(_BucketStore):
    """Calls GetObject directly: an s3fs file needs an extra request, and cannot resume a read."""

    def get_canonical_address(self, path: str) -> tuple[str, str]:
        return self.filesystem.s3.meta.endpoint_url, path.strip("/")

    def read(self, entry: Entry, byte_range: range | None) -> ByteChunks:
        assert byte_range
        bucket, key, version_id = self.filesystem.split_path(entry.path)
        parameters = {
            "Bucket": bucket,
            "Key": key,
            "Range": f"bytes={byte_range.start}-{byte_range.stop - 1}",
            **self.filesystem.req_kw,
        }
        if version_id:
            parameters["VersionId"] = version_id
        try:
            response = self.filesystem.call_s3("get_object", **parameters)
        except OSError as error:
            if "InvalidRange" in str(error.__cause__):
                raise create_file_changed_error() from None
            raise
        try:
            if response.get("ETag", "").strip('"') != entry.version.strip('"'):
                raise create_file_changed_error()
            yield from self._read_body(response["Body"])
        finally:
            self.filesystem.loop.call_soon_threadsafe(response["Body"].close)


class GcsStore(_BucketStore):
    """Checks the object's version with a metadata request after each range."""

    def read(self, entry: Entry, byte_range: range | None) -> ByteChunks:
        assert byte_range
        # With `Content-Encoding: gzip`, aiohttp would decompress each range separately.
        session_options = {**self.filesystem.session_kwargs, "auto_decompress": False}
        raw_filesystem = self._create_filesystem(session_kwargs=session_options)
        data = raw_filesystem.cat_file(entry.path, byte_range.start, byte_range.stop)
        self.filesystem.invalidate_cache()
        if self._fetch_entry(entry.path).version != entry.version:
            raise create_file_changed_error()
        yield data


class AzureStore(Store):
    """Uses the Azure SDK's client, which adlfs has authenticated.

    adlfs reports a directory that has a marker as an empty file, and cannot distinguish a blob
    that was appended to from one that was replaced. A version is the creation time and the ETag,
    separated by a space.
    """

    has_atomic_uploads = True

    def get_canonical_address(self, path: str) -> tuple[str, str]:
        account_url, _, _ = self.filesystem.service_client.url.partition("?")
        return account_url, path.strip("/")

    def list_entries(self, path: str) -> list[Entry]:
        container, _, prefix = f"{path}/".lstrip("/").partition("/")
        if not container:
            return super().list_entries(path)

        async def list_blobs() -> list[Any]:
            client = self.filesystem.service_client.get_container_client(container)
            return [blob async for blob in client.walk_blobs(prefix or None, ["metadata"])]

        blobs = self._run_coroutine(list_blobs)
        return [_parse_blob_properties(container, blob) for blob in blobs if blob.name != prefix]

    def read(self, entry: Entry, byte_range: range | None) -> ByteChunks:
        assert byte_range
        client = self._get_blob_client(entry.path)

        async def download_range() -> tuple[Any, bytes]:
            download = await client.download_blob(
                byte_range.start, len(byte_range), decompress=False
            )
            return download.properties, await download.readall()

        try:
            blob, data = self._run_coroutine(download_range)
        except Exception as error:
            if getattr(error, "status_code", None) == HTTP_RANGE_NOT_SATISFIABLE:
                raise create_file_changed_error() from None
            raise
        version = _parse_blob_properties("", blob).version
        if blob.blob_type == "AppendBlob":
            # Logs are often append blobs, whose ETag changes with each append.
            is_same_blob = _get_creation_time(version) == _get_creation_time(entry.version)
        else:
            is_same_blob = version == entry.version
        if not is_same_blob or len(data) < len(byte_range):
            raise create_file_changed_error()
        yield data

    def _fetch_entry(self, path: str) -> Entry:
        container, _, blob_name = path.partition("/")
        if blob_name:
            try:
                blob = self._run_coroutine(self._get_blob_client(path).get_blob_properties)
                return _parse_blob_properties(container, blob)
            except Exception as error:
                is_missing = getattr(error, "status_code", None) == HTTP_NOT_FOUND
                if not (is_missing and self.list_entries(path)):
                    raise
        return Entry(path, is_directory=True)

    def _get_blob_client(self, path: str) -> Any:
        return self.filesystem.service_client.get_blob_client(*path.split("/", 1))


def _parse_blob_properties(container: str, blob: Any) -> Entry:
    """Convert the Azure SDK's `BlobProperties` or `BlobPrefix` to an entry."""
    path = f"{container}/{blob.name}".removesuffix("/")
    metadata = {key.lower(): value for key, value in (blob.get("metadata") or {}).items()}
    if blob.name.endswith("/") or metadata.get("hdi_isfolder") == "true":
        return Entry(path, is_directory=True)
    creation_time = blob.creation_time.timestamp() if blob.creation_time else None
    etag = blob.etag.strip('"')
    return Entry(path, size=blob.size, version=f"{creation_time} {etag}")


def _get_creation_time(blob_version: str) -> str:
    creation_time, _, _ = blob_version.partition(" ")
    return creation_time

"""An S3-compatible bucket, through django-storages. Only hosts that have one import this."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from storages.backends.s3 import S3Storage
from urllib3.exceptions import HTTPError

from experiments.datasets.files import atomically
from experiments.hosting.outages import StorageUnavailable

CLIENT = Config(
    connect_timeout=5,
    read_timeout=60,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=32,
    # Many servers other than Amazon's refuse the newer checksums.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
CHUNK_BYTES = 2**20


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, Boto3Error, ClientError, HTTPError) as error:
        raise StorageUnavailable(f"the bucket cannot be used: {error}") from None


class Bucket:
    def __init__(self, name: str, prefix: str) -> None:
        transfers = TransferConfig(multipart_threshold=64 * 2**20, multipart_chunksize=32 * 2**20, max_concurrency=4)
        self._storage = S3Storage(bucket_name=name, location=prefix, client_config=CLIENT, transfer_config=transfers)
        self._prefix = f"{prefix}/" if prefix else ""
        with _reaching():
            self._objects = self._storage.bucket

    def upload(self, file: Path, key: str) -> None:
        with _reaching(), file.open("rb") as content:
            self._storage.save(key, content)

    def download(self, key: str, file: Path) -> bool:
        """False if there is no such object."""
        client = self._objects.meta.client
        with _reaching():
            try:
                body = client.get_object(Bucket=self._objects.name, Key=self._prefix + key)["Body"]
            except client.exceptions.NoSuchKey:
                return False
            with atomically(file) as scratch, scratch.open("wb") as out:
                shutil.copyfileobj(body, out, CHUNK_BYTES)
        return True

    def keys(self, beginning: str) -> list[str]:
        pages = self._objects.meta.client.get_paginator("list_objects_v2")
        with _reaching():
            return [
                found["Key"].removeprefix(self._prefix)
                for page in pages.paginate(Bucket=self._objects.name, Prefix=self._prefix + beginning)
                for found in page.get("Contents", ())
            ]

    def delete(self, key: str) -> None:
        with _reaching():
            self._storage.delete(key)

"""Result files that are packed with gzip, as pyperf's `.json.gz` are."""

import gzip
import io
import zlib

from perfwatch.model.errors import InputError
from perfwatch.project.files import MAX_FILE_BYTES

_MAGIC = b"\x1f\x8b"


def unpacked(content: bytes, limit: int = MAX_FILE_BYTES) -> bytes:
    """`content` itself if it is not packed. A file can unpack to 1,000 times its size."""
    if not content.startswith(_MAGIC):
        return content
    chunks, size = [], 0
    try:
        with gzip.open(io.BytesIO(content)) as file:
            while size <= limit and (chunk := file.read(2**20)):
                chunks.append(chunk)
                size += len(chunk)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"damaged gzip, perhaps cut short ({error}); write it again or remove it"
        ) from error
    if size > limit:
        raise InputError(f"larger than the limit of {limit >> 20} MiB once unpacked")
    return b"".join(chunks)

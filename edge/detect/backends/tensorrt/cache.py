"""Engines on disk, by network, precision, TensorRT version and GPU, and the compiled kernels."""

import hashlib
import re
from pathlib import Path

from crabcore.files import write_bytes
from edge.detect.backends.tensorrt.job import source_digest
from edge.detect.model_file import Network

_DIGEST_BYTES = 32


def engine_path(folder: Path, network: Network, gpu_identity: str, precision: str) -> Path:
    return folder / f"{network.digest}-{precision}-{re.sub(r'[^a-z0-9.]+', '-', gpu_identity.lower())}.engine"


def kernels_path(folder: Path, architecture: str) -> Path:
    return folder / f"kernels-{source_digest()[:16]}-{architecture}.cubin"


def read_whole(path: Path) -> bytes | None:
    """None unless it is whole. TensorRT may crash on one that is not."""
    content = path.read_bytes() if path.is_file() else b""
    digest = content[:_DIGEST_BYTES]
    built = content[_DIGEST_BYTES:]
    return built if digest == hashlib.sha256(built).digest() else None


def write_whole(path: Path, built: bytes) -> None:
    write_bytes(path, hashlib.sha256(built).digest() + built)

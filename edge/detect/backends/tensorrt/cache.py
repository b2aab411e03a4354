"""Engines on disk, by model, TensorRT version and GPU."""

import hashlib
import re
from pathlib import Path

from crabcore.files import write_bytes
from edge.detect.model_file import ModelFile

_DIGEST_BYTES = 32


def engine_path(folder: Path, model: ModelFile, gpu_identity: str) -> Path:
    return folder / f"{model.sha256[:16]}-{re.sub(r'[^a-z0-9.]+', '-', gpu_identity.lower())}.engine"


def read_engine(path: Path) -> bytes | None:
    """None unless it is whole. TensorRT may crash on one that is not."""
    content = path.read_bytes() if path.is_file() else b""
    digest, plan = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return plan if digest == hashlib.sha256(plan).digest() else None


def write_engine(path: Path, plan: bytes) -> None:
    write_bytes(path, hashlib.sha256(plan).digest() + plan)

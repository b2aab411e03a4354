"""The structs that kernels.cu and the host pass each other, and compiling it."""

import hashlib
import shutil
import subprocess
import tempfile
from dataclasses import fields
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.enhance import two_step
from edge.enhance.two_step.fast import MEMORY_FLOATS
from edge.enhance.two_step.reference import TwoStepParameters

JOB = np.dtype(
    [
        ("bytes", np.uint64),
        ("planes", np.uint64, 3),
        ("sums", np.uint64),
        ("now", np.uint64),
        ("sizes", np.int32, 5),
        ("parameters", np.float32, len(fields(TwoStepParameters))),
        ("past", np.float32, MEMORY_FLOATS),
        ("input", np.uint64),
        ("output", np.uint64),
        ("found", np.uint64),
        ("frame_px", np.int32, 2),
        ("input_px", np.int32, 2),
        ("output_shape", np.int32, 2),
        ("threshold", np.float32),
    ],
    align=True,
)
FOUND = np.dtype([("memory", np.float32, MEMORY_FLOATS), ("count", np.int32), ("broken", np.int32)])
SUMS_BYTES = 1_080_000
_SOURCE = Path(__file__).with_name("kernels.cu")
_HEADERS = [Path(two_step.__file__).with_name(name) for name in ("kernels.cuh", "equations.h")]
_JETPACK_NVCC = "/usr/local/cuda/bin/nvcc"
"""It is on no service's path."""


def source_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in (_SOURCE, *_HEADERS))).hexdigest()


def compile_kernels(architecture: str) -> bytes:
    """A cubin for an architecture such as sm_87."""
    if not (nvcc := shutil.which("nvcc") or shutil.which(_JETPACK_NVCC)):
        raise CrabmapError(Code.BACKEND_FAILED, tr("nvcc is not installed"))
    sizes = [f"-DJOB_BYTES={JOB.itemsize}", f"-DFOUND_BYTES={FOUND.itemsize}", f"-DSUMS_BYTES={SUMS_BYTES}"]
    with tempfile.TemporaryDirectory() as scratch:
        cubin = Path(scratch, "kernels.cubin")
        command = [nvcc, "-cubin", f"-arch={architecture}", *sizes, "-o", str(cubin), str(_SOURCE)]
        if (result := subprocess.run(command, capture_output=True, text=True, errors="replace")).returncode:
            raise CrabmapError(
                Code.BACKEND_FAILED, tr("nvcc failed: {stderr}", stderr=" ".join(result.stderr.split())[:300])
            )
        return cubin.read_bytes()

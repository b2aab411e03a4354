"""An ONNX Runtime session on the CPU, for the detector and the learned enhancers."""

from typing import Any

import onnxruntime

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.memory import release_freed_memory
from crabcore.translation import tr


def open_session(content: bytes, name: str, threads: int) -> Any:
    """Load an ONNX model on the CPU. `name` is for the error message."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    # Workers spin between a run's layers, and then leave the cores to enhancement and decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower base
        message = tr("ONNX Runtime cannot load {name}: {error}", name=name, error=error)
        raise CrabmapError(Code.MODEL_INVALID, message) from error
    release_freed_memory()
    return session

"""A boat's detector on the stand-ins for TensorRT, pycuda and nvcc."""

import re
import sys
from contextlib import closing
from pathlib import Path

from edge.detect.backend_manager import BackendManager
from edge.detect.model_file import load_model
from edge.detect.settings import DetectorSettings

STANDIN = Path(__file__).with_name("standin")
_ON_THE_GPU = "device|gpu|network|engine|kernels|standalone|build"


def forget():
    for name in list(sys.modules):
        if re.match(rf"tensorrt$|pycuda|edge\.detect\.backends\.tensorrt\.({_ON_THE_GPU})", name):
            del sys.modules[name]


def backends_in(folder, backend="auto", model=None):
    return closing(BackendManager(model or load_model(), DetectorSettings(backend=backend), folder))


def built(folder, backend="auto"):
    with backends_in(folder, backend) as backends:
        backends.wait()
        return backends.detector.backend.name, backends.fallback

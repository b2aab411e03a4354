"""Commands forked from an interpreter that has loaded the libraries, since that is most of what a short one costs."""

import gc
import json
import os
import runpy
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from tests.support.paths import ROOT

_BOAT = ("crabmap.api", "crabmap.cli", "matplotlib.backends.backend_agg", "scipy.stats", "skimage.exposure")
_DESKTOP = ("torch._dynamo", "torch.onnx", "sklearn.cluster")
_READ_EARLY = ("PYTHON", "LANG", "LC_", "TZ", "HOME", "XDG_", "MPL", "OMP_", "HF_")


def _environment():
    """The part that is read as Python and the libraries load."""
    return {name: value for name, value in os.environ.items() if name.startswith(_READ_EARLY)}


_USUAL = _environment()


def suits(options):
    return os.environ.get("CRABMAP_WARM_START") and options.keys() <= {"cwd"} and _environment() == _USUAL


@cache
def _server():
    return subprocess.Popen(
        [sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=ROOT,
    )


def completed(arguments, cwd="."):
    with tempfile.TemporaryDirectory() as folder:
        request = {"arguments": arguments, "cwd": str(Path(cwd).absolute()), "folder": folder, "env": dict(os.environ)}
        print(json.dumps(request), file=_server().stdin, flush=True)
        status = int(_server().stdout.readline())
        return subprocess.CompletedProcess(arguments, status, *(Path(folder, name).read_text() for name in "12"))


if __name__ == "__main__":
    inherited = set(os.environ)
    for name in _BOAT + _DESKTOP:
        with suppress(ModuleNotFoundError):  # JetPack's versions come without torch
            import_module(name)
    gc.freeze()  # or each command would search all that for garbage
    for request in map(json.loads, iter(sys.stdin.readline, "")):
        if not (child := os.fork()):
            os.chdir(request["cwd"])
            for name in inherited - request["env"].keys():  # what the libraries have set stays
                del os.environ[name]
            os.environ.update(request["env"])
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            for number in (1, 2):
                os.dup2(os.open(Path(request["folder"], str(number)), os.O_WRONLY | os.O_CREAT), number)
            sys.argv[1:] = request["arguments"]
            runpy.run_module("crabmap", run_name="__main__", alter_sys=True)
            break
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)

import gc
import importlib
import os
import shutil

import pytest

from tests.support.gpu import STANDIN, built, forget


@pytest.fixture(scope="session")
def kept(tmp_path_factory):
    return tmp_path_factory.mktemp("standin")


@pytest.fixture
def standin(request, monkeypatch, kept):
    if not shutil.which("g++"):
        pytest.skip("g++ is not on PATH")
    monkeypatch.setenv("STANDIN_TENSORRT", getattr(request, "param", "10.3.0"))
    monkeypatch.setenv("STANDIN_KERNELS", str(kept))
    monkeypatch.setenv("PATH", str(STANDIN / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(STANDIN), prepend=os.pathsep)
    monkeypatch.syspath_prepend(STANDIN)
    forget()
    driver = importlib.import_module("pycuda.driver")
    yield importlib.import_module("tensorrt")
    gc.collect()
    forget()
    assert (driver.misuses, driver.stack, driver.allocations) == ([], [], {})


@pytest.fixture
def engines(standin, kept, tmp_path):
    """A folder in which the starter's engine and the kernels have been built."""
    if not (kept / "engines").exists():
        assert built(kept / "engines") == ("tensorrt-fp16", None)
    return shutil.copytree(kept / "engines", tmp_path / "models" / "engines")

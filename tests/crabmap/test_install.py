"""The demo as a user gets it: installed, outside the checkout, and without torch."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT
from tests.support.targets import missed


def call(*args, **options):
    result = subprocess.run(list(map(str, args)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def build_wheel(folder):
    ignored = shutil.ignore_patterns(".*", "out", "build", "*.egg-info", "__pycache__")
    call(sys.executable, "-m", "build", "--outdir", folder, shutil.copytree(ROOT, folder / "source", ignore=ignored))
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git"])
def demo(tmp_path_factory, full, request):
    tmp_path, origin = tmp_path_factory.mktemp("install"), request.param
    if origin == "git" and not full:
        pytest.skip("only in scripts/verify")
    package, environment = build_wheel(tmp_path) if origin == "wheel" else f"git+{ROOT.as_uri()}", dict(os.environ)
    if full:
        call(sys.executable, "-m", "venv", tmp_path / "site")
        call(tmp_path / "site" / "bin" / "pip", "install", package)
        assert "torch" not in call(tmp_path / "site" / "bin" / "pip", "freeze").stdout
    else:  # borrow this environment's libraries, but not its torch
        call(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", package)
        (tmp_path / "site" / "torch.py").write_text("raise SystemExit('torch was imported')")
        environment["PYTHONPATH"] = str(tmp_path / "site")

    result = call(tmp_path / "site" / "bin" / "crabmap", "demo", "--out", "demo", cwd=tmp_path, env=environment)
    counted, truth = (json.loads((tmp_path / "demo" / name).read_text()) for name in ("summary.json", "truth.json"))
    return result.stdout, counted, truth, (tmp_path / "demo" / "map.html").read_text(encoding="utf-8")


def test_the_demo_from_an_install(demo, figure):
    printed, counted, truth, page = demo
    figure(" ".join(printed.splitlines()[:3]))
    assert counted["total"]["low"] < 1.15 * truth["pond_crabs"] < 1.3 * counted["total"]["high"]
    assert "visible crabs in Demo pond" in page


@pytest.mark.parametrize("within", [0.18, missed(0.12)])
def test_the_demos_density(demo, within):
    """It has as many sightings as crabs, though a tenth of its strip gives no effort."""
    _, counted, truth, _ = demo
    assert counted["density_per_m2"] == pytest.approx(truth["density_per_m2"], rel=within)

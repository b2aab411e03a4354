import json
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from tests.support.cli import command, refused, run
from tests.support.datasets import as_yolo, shots, small_starter, write
from tests.support.studies import rows_of

STUDY = """
seeds = 1
folds = 2
enhancements = [{train = "raw", test = "gamma-down"}]
random_split = false
screen = ["log", "grey-world"]
screen_pictures = 12
best_by_nmss = 1

[[data]]
path = "池塘"
name = "=<b>池塘</b> $x^$"

[[detector]]
init = "base.onnx"
steps = 21
batch = 2
checks = 1
"""
TABLES = ("results", "classes", "detections", "against-default")


def until(condition, seconds=240):
    deadline_s = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.02)
    return value


@contextmanager
def started(*words):
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("cells/*/*.npz")}


def holds_a_cell(process):
    return any(file.path.endswith(".lock") for file in psutil.Process(process.pid).open_files())


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With the study run once, undisturbed."""
    folder = tmp_path_factory.mktemp("study")
    as_yolo(folder / "池塘", shots(6, 4, classes=2), split=False)
    small_starter(folder / "base.onnx")
    write(folder / "said.txt", run("study", write(folder / "study.toml", STUDY), "--jobs", 1, cwd=folder))
    return folder


def fresh(folder, out):
    """Only the screening is kept, to save time."""
    shutil.copytree(folder / "study-results", out, ignore=shutil.ignore_patterns("cells", "*.csv", "*.html"))
    return ["study", folder / "study.toml", "--out", out]


def assert_the_same_tables(folder, out):
    assert len({row["map50"] for row in rows_of(out / "results.csv")}) > 1
    for name in TABLES:
        assert (out / f"{name}.csv").read_bytes() == (folder / "study-results" / f"{name}.csv").read_bytes()


def killed_midway(arguments, out):
    """Returns the cells that it had finished."""
    with started(*command(*arguments, "--jobs", 1)) as study:
        until(lambda: len(list(out.glob("cells/*"))) > 1)
        workers = psutil.Process(study.pid).children()
        study.kill()
    until(lambda: all(map(ended, workers)))
    assert 0 < len(finished(out)) < 6
    return finished(out)


@pytest.mark.long
def test_a_killed_study_carries_on_to_the_same_tables(folder, tmp_path):
    arguments = fresh(folder, out := tmp_path / "out")
    kept = killed_midway(arguments, out)
    run(*arguments, "--jobs", 2)
    assert kept.items() < finished(out).items()
    assert_the_same_tables(folder, out)


def test_dask_gives_the_same_tables_though_a_worker_is_killed(folder, tmp_path, full):
    arguments, file = fresh(folder, out := tmp_path / "out"), tmp_path / "scheduler.json"
    kept = {} if full else killed_midway(arguments, out)
    common = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard", "--scheduler-file", file]
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", *common, "--no-nanny", "--local-directory", tmp_path]
    with (
        started(sys.executable, "-m", "distributed.cli.dask_scheduler", *common, "--port", "0"),
        started(*worker, "--nthreads", "1") as doomed,
        started(*worker, "--nthreads", "2"),
    ):
        from distributed import Client

        with Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(2, 120)
        with started(*command(*arguments, "--dask", json.loads(file.read_text())["address"])) as study:
            until(lambda: holds_a_cell(doomed))
            doomed.kill()
            assert study.wait(300) == 0, study.stderr.read()
    assert kept.items() < finished(out).items()
    assert_the_same_tables(folder, out)


def test_a_dead_worker_fails_only_its_own_cell_and_the_report_says_so(folder, tmp_path):
    arguments = fresh(folder, out := tmp_path / "out")
    shutil.copytree(folder / "study-results" / "cells", out / "cells")
    for cells in [path for path in (out / "cells").iterdir() if len(list(path.glob("*.npz"))) == 1]:
        shutil.rmtree(cells)  # the two of the method that NMSS chose
    with started(*command(*arguments, "--jobs", 1)) as study:
        until(lambda: len(list(out.glob("cells/*"))) > 2)
        next(filter(holds_a_cell, psutil.Process(study.pid).children())).kill()
        assert study.wait(300) == 1
        assert "1 of 6 cells failed" in study.stderr.read().splitlines()[-1]
    assert len(finished(out)) == 5
    assert "<th>Cell</th>" in (out / "report.html").read_text(encoding="utf-8")
    assert "worker was killed" in rows_of(out / "failures.csv")[0]["why"]
    assert rows_of(out / "results.csv") == rows_of(folder / "study-results" / "results.csv")[:2]


def test_the_report_in_a_browser(folder, browser):
    page, problems, out = browser.new_page(), [], folder / "study-results"
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    page.goto((out / "report.html").as_uri())
    assert page.locator("#results td").first.inner_text() == "=<b>池塘</b> $x^$"
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 6
    links = page.locator("a[href$=csv]").all()
    assert links
    assert all((out / link.get_attribute("href")).exists() for link in links)
    assert page.locator("body > :last-child").inner_text() in (folder / "said.txt").read_text(encoding="utf-8")
    assert problems == []

    best = next(row for row in rows_of(out / "screening.csv") if row["enhancement"] in ("log", "grey-world"))
    results = rows_of(out / "results.csv")
    assert [row["enhancement"] for row in results] == ["raw", "raw → gamma-down", best["enhancement"]]
    assert results[0]["data"].startswith("'=")
    assert float(results[1]["delta"]) == pytest.approx(
        float(results[1]["map50"]) - float(results[0]["map50"]), abs=2e-4
    )
    assert float(rows_of(out / "networks.csv")[0]["fps"]) > 0


def test_the_recommended_command_trains(folder, tmp_path):
    (line,) = (
        line for line in (folder / "said.txt").read_text(encoding="utf-8").splitlines() if "crabmap train" in line
    )
    others = ["--dmcl", "--box-loss", "GIoU", "--anchors", "kmeans", "--nms-iou", 0.6, "--size", "224x128"]
    run(*shlex.split(line)[1:], "--steps", 3, *others, cwd=tmp_path)
    from edge.detect.model_file import load_model

    info = load_model(tmp_path / "model" / "model.onnx").info
    assert (info.nms_iou, info.input_size_px, info.trained_on["recipe"]["small_tiles"]) == (0.6, (224, 128), 2)
    assert "contrast_loss" in rows_of(tmp_path / "model" / "curves.csv")[0]


def test_an_estimate_writes_nothing_and_a_full_folder_is_left_alone(folder, tmp_path):
    assert "Cells: 6, with 6 still to run. That takes about" in run(
        "study", folder / "study.toml", "--estimate", cwd=tmp_path
    )
    assert not list(tmp_path.iterdir())
    assert "is not empty" in refused("study", folder / "study.toml", "--out", folder)

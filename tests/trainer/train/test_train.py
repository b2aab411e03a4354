import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import torch

from crabcore.errors import CrabmapError
from crabcore.progress import silent
from edge.detect.model_file import load_model
from edge.enhance import Enhancement
from tests.support.cli import peak_mb, refused, run
from tests.support.datasets import as_yolo, shots, write
from tests.support.paths import ROOT
from trainer.data.prepare import PreparedCache
from trainer.evaluate.evaluation import evaluate
from trainer.nets.export import load_network
from trainer.train import int8
from trainer.train import recipe as recipes
from trainer.train.data import training_data
from trainer.train.distributed import join_process_group
from trainer.train.history import TrainingHistory
from trainer.train.loss import assign, iou_and_diou
from trainer.train.optimizer import Muon
from trainer.train.recipe import Recipe, TrainingClock
from trainer.train.run import train


def ap50(dataset, model):
    return evaluate([dataset], [load_model(model)]).results[0].pooled["ap50"].estimate


def python(script, *args, launcher=()):
    return [sys.executable, *launcher, "-m", f"tests.support.{script}", *map(str, args)]


@pytest.fixture
def on_the_cpu(monkeypatch):
    """Hides any GPU, also from child processes. A GPU's runs do not repeat exactly, and one cannot be shared."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.mark.parametrize(
    ("other", "expected"),
    [([0, 0, 2, 2], (1, 1)), ([1, 1, 3, 3], (1 / 7, 1 / 7 - 2 / 18)), ([4, 0, 6, 2], (0, -16 / 40))],
)
def test_diou_by_hand(other, expected):
    iou, diou = iou_and_diou(torch.tensor([0.0, 0, 2, 2]), torch.tensor(other).float())
    assert (float(iou), float(diou)) == pytest.approx(expected, abs=1e-6)


def test_a_box_goes_to_its_cell_and_two_neighbours_on_anchors_of_its_size():
    anchors_px = torch.tensor([[4.0, 4], [20, 20], [90, 90]])
    _, anchors, cells = assign(torch.tensor([[7.0, 21, 27, 41]]), anchors_px, 8, torch.tensor([8, 8]))
    assert (anchors.tolist(), cells.tolist()) == ([1, 1, 1], [[2, 3], [1, 3], [2, 4]])


def test_muon_steps_as_torchs_does_on_a_matrix():
    torch.manual_seed(0)
    own, theirs = torch.zeros(48, 24, 1, 1), torch.zeros(48, 24)
    optimizers = Muon([own], 0.05), torch.optim.Muon([theirs], lr=0.1, weight_decay=0.05, momentum=0.9)
    optimizers[0].param_groups[0]["lr"] = 0.1
    for _ in range(3):
        theirs.grad = torch.randn(48, 24)
        own.grad = theirs.grad[..., None, None].clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (own[..., 0, 0] - theirs).norm() < 0.05 * theirs.norm()


def test_fine_tuning_learns_new_classes_and_says_how(trained, shapes):
    info = load_model(trained.path).info
    assert ap50(shapes, trained.path) > 0.9
    assert (info.classes, info.enhancement.name) == (["box", "disc"], "none")
    assert 0.05 < info.threshold < 0.96
    assert set(info.trained_on["seen"]["videos"]) < {f"pond{video}" for video in range(8)}
    assert {path.name for path in trained.path.parent.iterdir()} == {
        "checkpoint.pt",
        "curves.csv",
        "curves.png",
        "model.onnx",
    }


def test_a_slim_network_learns_from_a_trained_one(trained, shapes, tmp_path, full, figure, monkeypatch):
    if not full:  # the labels alone would also bring it nearer to its teacher
        monkeypatch.setattr("trainer.train.loop.detection_loss", lambda *_: {})
    teacher = load_model(trained.path)
    recipe = Recipe(steps=100 if full else 28, small_tiles=4, checks=2)
    result = train([shapes], tmp_path, recipe, teacher, distil=True)
    student = load_model(result.path)
    first, *_, last = (row["imitation"] for row in result.history.losses)
    figure(f"the distance to the teacher falls from {first:.2f} to {last:.2f}")
    assert last < 0.7 * first
    if full:
        score = ap50(shapes, student.path)
        figure(f"AP50 {score:.2f}")
        assert score > 0.8
    torch.testing.assert_close(*(load_network(m).backbone.state_dict() for m in (student, teacher)), rtol=0, atol=0)
    with pytest.raises(CrabmapError, match="finds crab, so it cannot teach box, disc"):
        train([shapes], tmp_path / "other", recipe, load_model("full"), distil=True)


def test_int8_is_kept_only_where_it_costs_next_to_nothing(trained, shapes, tmp_path, monkeypatch):
    stored, data = load_model(trained.path), training_data([shapes], silent)
    model = replace(stored, info=stored.info.model_copy(update={"int8_ranges": {}}))
    mix = data.mix(PreparedCache(model.info.enhancement, model.info.input_size_px, tmp_path))
    # The built-in picture has none of these shapes, so whether two back ends agree on it is the luck of a training.
    monkeypatch.setattr("edge.detect.backends.cpu.check_agreement", lambda *_: None)
    for most_lost, kept in ((0.2, True), (-0.2, False)):
        monkeypatch.setattr(int8, "MOST_AP50_LOST", most_lost)
        assert bool(int8.calibrated(model, mix, data.validation, silent)[0].int8_ranges) == kept


def test_training_from_nothing(shapes, tmp_path, full, figure):
    run("train", shapes, "--out", tmp_path, "--init", "none", "--steps", 900 if full else 4, "--batch", 4)
    info = load_model(tmp_path / "model.onnx").info
    assert (info.enhancement, info.trained_on["started_from"]) == (Enhancement.named("two-step"), None)
    if full:
        figure(f"AP50 {(score := ap50(shapes, tmp_path / 'model.onnx')):.2f}")
        assert score > 0.9


def test_val_pictures_are_never_opened(shapes, init, tmp_path):
    folder = shutil.copytree(shapes, tmp_path / "set")
    for path in (folder / "images" / "val").iterdir():
        path.write_bytes(b"not a picture")
    assert train([folder], tmp_path / "run", Recipe(steps=1, small_tiles=2), load_model(init)).history.steps == 1


def test_with_no_split_whole_videos_are_left_for_evaluate(tmp_path):
    data = training_data([as_yolo(tmp_path, shots(videos=10), split=False)], lambda *_: None)
    fit, validation = ({sample.domain for sample in part} for part in (data.train, data.validation))
    assert (len(fit), len(validation), fit & validation) == (7, 1, set())
    assert "left for evaluate" in data.notes[0]


def test_a_killed_run_resumes_to_the_same_model(shapes, init, tmp_path, full, on_the_cpu):
    steps = 200 if full else 16
    whole = train([shapes], tmp_path / "whole", Recipe(steps=steps, small_tiles=2), load_model(init))
    checkpoint, arguments = (
        tmp_path / "cut" / "checkpoint.pt",
        python("train_run", shapes, init, tmp_path / "cut", steps),
    )
    for kill in range(10 if full else 1):
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        process = subprocess.Popen(arguments, cwd=ROOT)
        while process.poll() is None and (checkpoint.exists() and checkpoint.stat().st_mtime_ns) == before:
            time.sleep(0.02)
        time.sleep(0.13 * kill)
        process.kill()
        process.wait()
    assert 0 < torch.load(checkpoint)["history"]["steps"] < steps
    subprocess.run(arguments, cwd=ROOT, check=True)
    resumed, unbroken = (load_model(path) for path in (tmp_path / "cut" / "model.onnx", whole.path))
    torch.testing.assert_close(load_network(resumed).state_dict(), load_network(unbroken).state_dict(), rtol=0, atol=0)
    assert (resumed.info.threshold, resumed.info.scores) == (unbroken.info.threshold, unbroken.info.scores)
    with pytest.raises(CrabmapError, match="other data or settings"):
        train([shapes], tmp_path / "cut", Recipe(steps=steps, small_tiles=2, seed=1), load_model(init))


def test_two_processes_under_torchrun_stay_in_step(shapes, init, tmp_path, full, on_the_cpu):
    launcher = (
        "-m",
        "torch.distributed.run",
        "--nnodes=1",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    )
    steps = 120 if full else 7
    subprocess.run(
        python("train_run", shapes, init, tmp_path, steps, 30, launcher=launcher), cwd=ROOT, check=True, timeout=600
    )
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)
    assert first["losses"] != second["losses"]  # so they saw different batches
    name, untrained = next(load_network(load_model(init)).neck.named_parameters("neck"))
    assert not torch.equal(first["weights"][name], untrained)
    assert load_model(tmp_path / "model.onnx").info.trained_on["recipe"]["steps"] == steps
    if full:
        assert ap50(shapes, tmp_path / "model.onnx") > 0.9


def test_more_processes_than_gpus_are_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(CrabmapError, match="--nproc-per-node 1"), join_process_group():
        pass


def test_the_schedule_ends_with_the_time_that_a_resumed_run_has_left(monkeypatch):
    now_s = [1000.0]
    monkeypatch.setattr(recipes.time, "monotonic", lambda: now_s[0])
    # Killed 4 of 10 minutes in. Starting again took 20 s, and closing will take 40 s.
    clock = TrainingClock(Recipe(minutes=10), started_s=980, spent_s=240, done=0.4, closing_s=40)
    for now_s[0], done in ((1000, 0.4), (1150, 0.7), (1300, 1), (1400, 1)):
        assert clock.done_after(5) == pytest.approx(done)


@pytest.mark.parametrize(
    ("scores", "stops_at", "kept"),
    [
        ([0.9, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.8, 0.8], 9, 1),
        ([0.5] * 10, None, 10),
        ([0.7, 0.7, 0.7, 0.795, 0.788, 0.781, 0.787, 0.785, 0.79, 0.784], None, 10),
        ([0.1] * 6 + [0.7, 0.6, 0.6, 0.6], None, 7),
    ],
)
def test_early_stopping_and_the_choice_of_checkpoint(scores, stops_at, kept):
    history = TrainingHistory()
    for history.steps, score in enumerate(scores, 1):
        history.done = history.steps / 10
        history.add_check(score, patience=4)
        if history.stopped_early:
            break
    assert (history.steps if history.stopped_early else None, history.best_check[0]) == (stops_at, kept)


def test_memory_does_not_grow_with_the_data_set(tmp_path, full, figure):
    if not full:
        pytest.skip("only in scripts/verify")
    peaks_mb = []
    for videos in (10, 500):
        folder = as_yolo(tmp_path / str(videos), shots(videos=videos, frames=20))
        peaks_mb.append(peak_mb("train", folder, "--out", tmp_path / f"run{videos}", "--steps", 100))
    figure("{:.0f} MB with 200 pictures, {:.0f} MB with 10,000".format(*peaks_mb))
    assert peaks_mb[1] < 1.1 * peaks_mb[0]


@pytest.fixture(scope="module")
def half_an_hour(data, tmp_path_factory, full):
    if not full:
        pytest.skip("only in scripts/verify")
    started_s, out = time.monotonic(), tmp_path_factory.mktemp("prawns")
    run("train", data / "prawn-ponds", "--out", out, "--minutes", 30)
    return (time.monotonic() - started_s) / 60, ap50(data / "prawn-ponds", out / "model.onnx")


@pytest.mark.parametrize(
    "least_ap50", [0.74, pytest.param(0.8, marks=pytest.mark.xfail(strict=True, reason="only `full` reaches it"))]
)
def test_a_new_pond_in_half_an_hour(half_an_hour, least_ap50, figure):
    minutes, score = half_an_hour
    figure(f"AP50 {score:.3f} on prawn-ponds val, after {minutes:.1f} minutes")
    assert score >= least_ap50


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("bfloat16", [True, False])
def test_mixed_precision_on_cuda(shapes, init, tmp_path, monkeypatch, bfloat16):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: bfloat16)
    said = []
    result = train([shapes], tmp_path, Recipe(steps=200), load_model(init), tell=said.append)
    assert any("on cuda" in line for line in said)
    assert ap50(shapes, result.path) > 0.9


def test_refusals_leave_nothing_behind(shapes, init, tmp_path):
    def refusal(data, out=tmp_path / "run"):
        with pytest.raises(CrabmapError) as caught:
            train([data], out, Recipe(steps=1), load_model(init))
        assert not (tmp_path / "run").exists()
        return str(caught.value)

    assert "no labels" in refusal(shutil.copytree(shapes / "images" / "train", tmp_path / "bare"))
    assert "never trained on" in refusal(as_yolo(tmp_path / "a", shots(videos=2)))
    first, *_ = made = shots(val_videos=0)
    assert "same view" in refusal(as_yolo(tmp_path / "b", [replace(shot, bgr=first.bgr) for shot in made]))
    write(as_yolo(tmp_path / "c", made) / "images" / "train" / f"{first.stem}.png", "damaged")
    assert "is not a picture" in refusal(tmp_path / "c")
    assert "already holds a model" in refusal(shapes, write(tmp_path / "kept" / "model.onnx", "mine").parent)
    assert "not both" in refused("train", shapes, "--out", tmp_path / "run", "--minutes", 1, "--steps", 1)


def test_a_missing_extra_names_its_install_command(shapes, tmp_path):
    write(tmp_path / "torch.py", "raise ModuleNotFoundError(name='torch')")
    line = refused("train", shapes, "--out", tmp_path / "run", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "pip install '.[train]'" in line

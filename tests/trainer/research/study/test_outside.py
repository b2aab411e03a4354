import json
import os
from pathlib import Path

import pytest

from crabcore.progress import silent
from tests.support.datasets import as_yolo, shots
from tests.support.paths import ROOT
from tests.support.studies import SIZE, blob_table, opened, run_cells
from trainer.research.study.analysis import analyse

EXAMPLES = ROOT / "studies" / "detectors"
HEAD = 'folds = 2\nrandom_split = false\nenhancements = []\n[[data]]\npath = "ponds"\n'
ONE_CELL = f'seeds = 1\n{HEAD}test_domains = ["pond0", "pond1"]\n'


@pytest.fixture
def folder(tmp_path):
    as_yolo(tmp_path / "ponds", shots(6, 3), split=False)
    return tmp_path


def test_a_failed_cell_loses_no_other_and_alone_is_run_again(folder):
    study, out = opened(folder, "seeds = 2\n" + HEAD + blob_table(folder)), folder / "out"
    (folder / "broken").touch()
    failures = run_cells(study, out)
    assert [cell.seed for cell in study.cells() if cell.key in failures] == [1, 1]
    assert all("ended with status 1: out of memory" in why for why in failures.values())
    (result,) = analyse(study.cells(), out, silent).values()
    assert list(result.seeds) == [0]
    assert result.ap().interval.estimate == result.figure("recall") == 1

    (folder / "broken").unlink()
    damaged = next(study.cells()[0].folder(out).glob("*.npz"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert run_cells(study, out) == {}
    assert (folder / "calls.txt").read_text().split() == list("0011011")


def test_its_files_are_coco(folder):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    study = opened(folder, ONE_CELL + blob_table(folder))
    run_cells(study, folder / "out")
    job = json.loads((study.cells()[0].folder(folder / "out") / "job.json").read_text())
    val = COCO(job["val"])
    found = [each for each in json.loads(Path(job["out"]).read_text()) if each["image_id"] in val.imgs]
    scoring = COCOeval(val, val.loadRes(found), "bbox")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] > 0.9


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ('{"category_id": 0}', "they run from 1 to"),
        ('{"image_id": 999}', "image_id 999"),
        ('{"score": 87}', "0.score Input should be less"),
        ('{"bbox": [1, 1, NaN, 5]}', "0.bbox.2"),
    ],
)
def test_a_wrong_answer_fails_its_cell(folder, fault, cause):
    (why,) = run_cells(opened(folder, ONE_CELL + blob_table(folder, fault)), folder / "out").values()
    assert cause in why


@pytest.mark.parametrize(
    "words",
    [
        "torchvision_detector.py --model fasterrcnn_mobilenet_v3_large_fpn --from-scratch --epochs 2",
        "torchvision_detector.py --model ssdlite320_mobilenet_v3_large --from-scratch --epochs 30 --fixed",
        "ultralytics_detector.py --model yolov8n.yaml --epochs 30 --set nbs=4 --set workers=0 --set mosaic=0",
    ],
    ids=["faster-rcnn", "ssd", "yolov8"],
)
@pytest.mark.long
def test_the_examples(tmp_path, words, figure):
    if not (python := os.environ.get("CRABMAP_PEERS")):
        pytest.skip("CRABMAP_PEERS does not name a Python with torchvision, pycocotools and ultralytics")
    as_yolo(tmp_path / "ponds", shots(8, 6, classes=2), split=False)
    script, *options = words.split()
    command = json.dumps([python, str(EXAMPLES / script), *options])
    study = opened(tmp_path, f'{ONE_CELL}[[detector]]\nname = "peer"\nsize = "{SIZE}"\ncommand = {command}')
    assert run_cells(study, tmp_path / "out") == {}
    (result,) = analyse(study.cells(), tmp_path / "out", silent).values()
    figure(f"mAP50 {result.ap().interval.estimate:.2f} on drawn shapes")
    if "fasterrcnn" in words:
        pytest.skip("it ran to the end, but from scratch it takes too long to learn for its score to be checked")
    assert result.ap().interval.estimate > 0.5

import csv
import json
import shutil
from urllib.parse import unquote
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from crabcore.errors import CrabmapError
from edge.detect.detections import Detections, box_iou
from edge.media.images import read_image, write_image
from edge.media.video import video_writer
from tests.support.cli import refused, run
from trainer.data.dataset import read_dataset
from trainer.label.frames import pick_frames
from trainer.label.prelabel import Proposer, open_proposer, prelabel


def scene(seed):
    return cv2.resize(np.random.default_rng(seed).integers(30, 220, (45, 80, 3), np.uint8), (320, 180))


def film(path, frames):
    with video_writer(path, 10) as write:
        for bgr in frames:
            write(bgr)
    return path


def numbers(folder):
    return sorted(int(path.stem[-6:]) for path in (folder / "images").iterdir())


def test_frames_skips_the_blurred_the_dark_and_the_repeated(tmp_path):
    still = [
        np.clip(scene(0) + np.random.default_rng(n).normal(0, 3, (180, 320, 3)), 0, 255).astype(np.uint8)
        for n in range(30)
    ]
    blurred, dark = [cv2.blur(scene(n), (15, 15)) for n in range(1, 16)], [scene(n) // 30 for n in range(16, 31)]
    pick_frames(
        [film(tmp_path / "a.mp4", still + blurred + dark + [scene(n) for n in range(31, 46)])], tmp_path / "out", 50
    )
    first, *rest = numbers(tmp_path / "out")
    assert first <= 30 < 60 < min(rest)
    assert len(rest) >= 5


def test_frames_takes_turns_over_videos_of_the_same_name_and_remembers_each(tmp_path):
    film(tmp_path / "in" / "monday" / "蟹塘 1.mp4", map(scene, range(100)))
    shutil.copy(
        film(tmp_path / "in" / "friday" / "蟹塘 1.mp4", map(scene, range(100, 130))), tmp_path / "in" / "copy.mp4"
    )
    run("frames", tmp_path / "in" / "friday", tmp_path / "in", "--out", tmp_path / "out", "--count", 8)
    with_table = [sample.domain for sample in read_dataset(tmp_path / "out").samples("")]
    assert sorted(map(with_table.count, set(with_table))) == [4, 4]
    assert all(domain.startswith("蟹塘-1-") for domain in with_table)
    (tmp_path / "out" / "domains.csv").unlink()
    assert [sample.domain for sample in read_dataset(tmp_path / "out").samples("")] == with_table
    assert "not empty" in refused("frames", tmp_path / "in", "--out", tmp_path / "out")


def test_frames_leaves_nothing_when_it_refuses(tmp_path):
    video = film(tmp_path / "a.mp4", [np.zeros((90, 160, 3), np.uint8)] * 10)
    with pytest.raises(CrabmapError, match="dark or blank"):
        pick_frames([video], tmp_path / "out", 5)
    assert not (tmp_path / "out").exists()


def test_proposals_come_least_certain_first_in_both_tools_forms(tmp_path):
    for level in (250, 130, 20, 90):
        write_image(tmp_path / "in" / f"塘#1_frame{level}.png", np.full((100, 200, 3), level, np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 200), (200,) * 3).save(tmp_path / "in" / "turned_1.jpg", exif=exif)

    def find(bgr):
        return Detections(np.array([[20.0, 10, 70, 60]]), np.array([bgr.mean() / 255]), np.array([1]))

    prelabel(tmp_path / "in", out := tmp_path / "out", Proposer("test", ["crab", 'a "<b>'], 0.5, find))
    rows = list(csv.DictReader((out / "review.csv").open(encoding="utf-8")))
    assert [round(read_image(out / "images" / row["file"]).mean()) for row in rows] == [130, 90, 200, 20, 250]
    assert [row["file"] for row in rows] == sorted(path.name for path in (out / "images").iterdir())
    assert {Image.open(path).size for path in (out / "images").iterdir()} == {(200, 100)}

    coco = COCO(out / "cvat-coco.json")
    assert [(each["image_id"], each["bbox"]) for each in coco.anns.values()] == [
        (n, [20, 10, 50, 50]) for n in (1, 2, 3, 5)
    ]
    task = json.loads((out / "label-studio.json").read_text())[0]
    (prediction,), view = task["predictions"], ElementTree.parse(out / "label-studio.xml")
    (region,) = prediction["result"]
    assert (tmp_path / unquote(task["data"]["image"].split("?d=")[1])).exists()
    assert "model-labelled" in prediction["model_version"]
    assert region["value"] == {
        "x": 10,
        "y": 10,
        "width": 25,
        "height": 50,
        "rotation": 0,
        "rectanglelabels": ['a "<b>'],
    }
    assert view.find("RectangleLabels").attrib == {"name": region["from_name"], "toName": region["to_name"]}
    assert [label.get("value") for label in view.iter("Label")] == ["crab", 'a "<b>']
    assert {(s.domain, s.model_labelled) for s in read_dataset(out).samples("")} == {("塘#1", True), ("turned", True)}


@pytest.mark.long
def test_owl_vit_finds_a_real_crab_by_name_and_from_a_folder(data, tmp_path):
    from huggingface_hub import hf_hub_download

    crab = [s for s in read_dataset(data / "crabs-seabed").samples("train") if s.domain == "vid_000441"][8]
    (tmp_path / "in").mkdir()
    shutil.copy(crab.path, tmp_path / "in")
    run(
        "prelabel",
        tmp_path / "in",
        "--out",
        tmp_path / "out",
        "--model",
        "owlvit",
        "--class",
        "fish",
        "--class",
        "crab",
    )
    (proposed,) = read_dataset(tmp_path / "out").samples("")
    assert proposed.class_ids[0] == 1
    assert box_iou(proposed.xyxy[:1], crab.xyxy).max() > 0.6

    folder = hf_hub_download("google/owlvit-base-patch32", "config.json").removesuffix("config.json")
    assert open_proposer(folder, []).find(picture := read_image(crab.path)).xyxy[0] == pytest.approx(
        proposed.xyxy[0] * np.tile(picture.shape[1::-1], 2), abs=1
    )
    with pytest.raises(CrabmapError, match="could not load"):
        open_proposer(str(tmp_path / "in"), [])

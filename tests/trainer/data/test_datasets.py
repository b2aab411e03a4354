import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crabcore.errors import CrabmapError
from edge.media.images import read_image, write_image
from tests.support.cli import refused, run
from tests.support.datasets import CLASSES, SIZE_PX, as_coco, as_voc, as_yolo, coco_of, shots, voc_of, write, yolo_lines
from trainer.data.check import check
from trainer.data.dataset import read_dataset
from trainer.data.domains import UNKNOWN, find_domains
from trainer.data.samples import Label, Sample
from trainer.data.split import split_validation

MADE = shots(videos=3, val_videos=1, classes=2, name="蟹塘 ")


def contents(path):
    dataset = read_dataset(path)
    return {
        (sample.path.stem.split("_png.rf")[0], split, sample.domain): [
            (CLASSES.index(dataset.classes[label.class_id].lower()), *np.multiply(label.xyxy, SIZE_PX * 2).round(3))
            for label in sample.labels
        ]
        for split in dataset.splits
        for sample in dataset.samples(split)
    }


def rewritten(root, pattern, change):
    for path in root.rglob(pattern):
        path.write_bytes(change(path.read_text(encoding="utf-8")).encode())
    return root


def as_roboflow(root, made):
    for shot in made:
        folder, stem = root / shot.split.replace("val", "valid"), f"{shot.stem}_png.rf.0a1b2c"
        write_image(folder / "images" / f"{stem}.jpg", shot.bgr)
        write(folder / "labels" / f"{stem}.txt", yolo_lines(shot))
    write(root / "README.roboflow.txt", "Exported today")
    return write(
        root / "data.yaml", f"train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: {CLASSES}"
    )


def as_cvat_yolo(root, made):
    for shot in made:
        write_image(root / f"obj_{shot.split}_data" / f"{shot.stem}.PNG", shot.bgr)
        write(root / f"obj_{shot.split}_data" / f"{shot.stem}.txt", yolo_lines(shot))
    write(root / "obj.names", "\ufeffBox\r\nDisc\r\n\r\n")
    write(root / "train.txt", "data/obj_train_data/a.png")
    return root


def as_lists(root, made):
    as_yolo(root, made, split=False)
    for split in ("train", "val"):
        write(root / f"{split}.txt", "\n".join(f"D:\\蟹\\images\\{s.stem}.png" for s in made if s.split == split))
    write(root / "set.yml", "path: D:\\蟹\ntrain: train.txt\nval: val.txt\nnames:\n  0: box\n  1: disc")
    return root


def as_polygons(root, made):
    as_yolo(root, made)
    for shot in made:
        rings = [(c, [x1, y1, x2, y1, x2, y2, (x1 + x2) / 2, y2, x1, y2]) for c, x1, y1, x2, y2 in shot.boxes]
        lines = [" ".join(map(str, [c, *np.divide(ring, SIZE_PX * 5)])) for c, ring in rings]
        write(root / "labels" / shot.split / f"{shot.stem}.txt", "\n".join(lines))
    return root


def coco_polygons(text):
    file = json.loads(text)
    for each in file["annotations"]:
        x, y, width, height = each.pop("bbox")
        each["segmentation"] = [[x, y, x + width, y, x, y + height]]
    return json.dumps(file)


def without_empty_files(root, made):
    for path in as_yolo(root, made).rglob("*.txt"):
        if not path.stat().st_size:
            path.unlink()
    return root


FORMS = {
    "yolo": as_yolo,
    "missing label files": without_empty_files,
    "roboflow": as_roboflow,
    "cvat's yolo": as_cvat_yolo,
    "lists from windows": as_lists,
    "polygons": as_polygons,
    "decimal commas": lambda *a: rewritten(as_yolo(*a), "*frame*.txt", lambda t: t.replace(".", ",")),
    "commas": lambda *a: rewritten(as_yolo(*a), "*frame*.txt", lambda t: t.replace(" ", ", ")),
    "tabs and a mark": lambda *a: rewritten(as_yolo(*a), "*.txt", lambda t: "\ufeff\r\n" + t.replace(" ", "\t")),
    "coco": as_coco,
    "coco from windows": lambda root, made: as_coco(root, made, "..\\..\\upload\\{}.PNG"),
    "coco polygons": lambda *a: rewritten(as_coco(*a), "*.json", coco_polygons),
    "voc": as_voc,
    "voc in capitals": lambda *a: rewritten(as_voc(*a), "*.xml", str.upper),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_boxes(tmp_path, form):
    expected = {(shot.stem, shot.split, shot.stem.split("_")[0]): shot.boxes for shot in MADE}
    assert contents(FORMS[form](tmp_path, MADE)) == expected


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("tool_obeys_exif", [True, False])
def test_boxes_land_on_the_upright_picture(tmp_path, orientation, tool_obeys_exif):
    shot, exif = shots(videos=1, frames=1)[0], Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(shot.bgr).save(tmp_path / "a.jpg", exif=exif, quality=98)
    upright = read_image(tmp_path / "a.jpg")
    x, y, width, height = cv2.boundingRect((upright.min(axis=2) > 200).astype(np.uint8))
    upright_box = (0, x, y, x + width, y + height)
    write(tmp_path / "a.xml", voc_of([upright_box], SIZE_PX[::-1]) if tool_obeys_exif else voc_of(shot.boxes))
    (sample,) = read_dataset(tmp_path).samples("")
    assert sample.xyxy[0] * (SIZE_PX[::-1] * 2) == pytest.approx(upright_box[1:])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 0.5 0.5 0.2", "neither"),
        ("crab 0.5 0.5 0.2 0.2", "neither"),
        ("0 90 60 30 30", "pixels"),
        ("5 0.5 0.5 0.2 0.2", "no name"),
        ("0 1.6 0.5 0.2 0.2", "outside"),
        ("0 0.5 0.5 -0.2 0.2", "negative"),
        ("0 nan 0.5 0.2 0.2", "not numbers"),
    ],
)
def test_a_bad_line_is_named_and_blocks_only_its_own_split(tmp_path, line, cause):
    write(as_yolo(tmp_path, MADE) / "labels" / "val" / f"{MADE[-1].stem}.txt", f"\n{line}")
    dataset = read_dataset(tmp_path)
    assert len(dataset.for_training()) == 12
    with pytest.raises(CrabmapError, match=rf"frame005.txt line 2 .*{cause}"):
        dataset.samples("val")


@pytest.mark.parametrize(
    ("form", "pattern", "change", "cause"),
    [
        (as_coco, "*.json", lambda text: text[:-30], "cut short"),
        (as_coco, "*train*.json", lambda text: "", "train2017.json is empty"),
        (as_coco, "*.json", lambda text: text.replace("frame000", "gone"), "missing"),
        (as_coco, "*.json", lambda text: text.replace('"width": 192', '"width": 500'), "500x128"),
        (as_coco, "*.json", lambda text: text.replace('"category_id": 7', '"category_id": 3'), "category 3"),
        (as_voc, "*.xml", lambda text: text[:-30], "cut short"),
        (as_voc, "*.xml", lambda text: text.replace("xmax>", "right>"), "number missing"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, form, pattern, change, cause):
    with pytest.raises(CrabmapError, match=cause):
        read_dataset(rewritten(form(tmp_path, MADE), pattern, change)).for_training()


@given(st.text("01 .,;-e\n\t#naé", max_size=30))
def test_any_yolo_text_gives_sound_boxes_or_a_fault(tmp_path_factory, text):
    root = tmp_path_factory.getbasetemp() / "any"
    write(root / "a.txt", text)
    (root / "a.jpg").touch()
    xyxy = read_dataset(root).splits[""][0].xyxy
    assert ((xyxy[:, :2] >= 0) & (xyxy[:, :2] < xyxy[:, 2:]) & (xyxy[:, 2:] <= 1)).all()


def test_two_forms_in_one_folder_are_refused_unless_one_is_proposals(tmp_path):
    as_yolo(tmp_path, MADE, split=False)
    write(tmp_path / "labels.json", json.dumps(coco_of(MADE[:1])))
    with pytest.raises(CrabmapError, match="YOLO and in COCO"):
        read_dataset(tmp_path)
    write(tmp_path / "labels.json", json.dumps(coco_of(MADE[:1]) | {"info": "model-labelled by x"}))
    assert len(read_dataset(tmp_path).samples("")) == len(MADE)


@pytest.mark.parametrize(
    ("names", "domains"),
    [
        (["GX010065_0007.jpg", "vid_000002_frame0000015.jpg"], ["GX010065", "vid_000002"]),
        (["images/0a1b2c3d-rank0007_port-3fa9c2_frame000012.jpg"], ["port-3fa9c2"]),
        (["20260601-north_frame000012.jpg", "20260602-north_frame000012.jpg"], ["20260601-north", "20260602-north"]),
        (["pic_A/JPEGImages/259.jpg", "pic_B/JPEGImages/258.jpg", "IMG_0001.JPG"], [UNKNOWN] * 3),
        (["north/frame_000001.png", "south/frame_000001.png"], ["north", "south"]),
    ],
)
def test_a_name_tells_its_video(tmp_path, names, domains):
    assert find_domains(tmp_path, [tmp_path / name for name in names]) == domains


@pytest.mark.parametrize(
    "table",
    [
        "file,domain\na.jpg,东塘\nb.jpg,west",
        "\ufeffJune\n\nDomain;Water; FILE\r\n东塘;green;A.JPG\r\n;;\r\nwest;;images\\b.jpg",
    ],
)
def test_domains_csv_as_people_save_it(tmp_path, table):
    write(tmp_path / "domains.csv", table)
    assert find_domains(tmp_path, [tmp_path / "images" / name for name in ("a.jpg", "b.jpg")]) == ["东塘", "west"]


@given(st.lists(st.tuples(st.integers(1, 30), st.booleans()), max_size=12))
def test_a_split_keeps_videos_whole_and_boxes_on_both_sides(videos):
    samples = [
        Sample(Path(f"{video}_{frame}.jpg"), [Label(0, (0, 0, 1, 1))] * boxed, str(video))
        for video, (frames, boxed) in enumerate([(3, True), (9, True), *videos])
        for frame in range(frames)
    ]
    kept, validation = split_validation(samples, 0.2)
    assert len(kept) + len(validation) == len(samples)
    assert not {sample.domain for sample in kept} & {sample.domain for sample in validation}
    assert all(any(sample.labels for sample in part) for part in (kept, validation))
    assert split_validation(samples[::-1], 0.2)[1][::-1] == validation


def test_one_video_is_cut_in_time():
    samples = [Sample(Path(f"{frame}.jpg"), [Label(0, (0, 0, 1, 1))], UNKNOWN) for frame in range(20, 0, -1)]
    assert [sample.path.stem for sample in split_validation(samples, 0.2)[1]] == ["17", "18", "19", "20"]


def test_the_check_finds_bad_boxes_duplicates_and_leaks(tmp_path):
    assert "No faults" in run("check", as_yolo(tmp_path, MADE))
    train, val = tmp_path / "images" / "train", tmp_path / "images" / "val"
    shutil.copy(train / f"{MADE[0].stem}.png", train / "copy_1.png")
    write_image(val / "again_1.jpg", cv2.resize(MADE[1].bgr, None, fx=2, fy=2))
    write_image(val / "蟹塘 0_frame099.png", MADE[0].bgr[::-1])
    write(val / "broken_1.jpg", "not a picture")
    write(tmp_path / "labels" / "train" / f"{MADE[2].stem}.txt", "0 .5 .5 0 .2\n0 .95 .5 .2 .2\n0 .95 .5 .2 .2")
    write(tmp_path / "labels" / "train" / "stray.txt", "")
    problems = check(read_dataset(tmp_path))
    for words, fatal in {
        "the video 蟹塘 0 is in both": True,
        "again_1.jpg in val is nearly the same": True,
        "broken_1.jpg is not a picture": True,
        "is the same as": False,
        "no area": False,
        "over the edge": False,
        "same box twice": False,
        "stray.txt has no picture": False,
    }.items():
        assert {problem.fatal for problem in problems if words in problem.message} == {fatal}, words
    assert refused("check", tmp_path) == "crabmap: 3 faults found"


@pytest.mark.parametrize(
    ("name", "boxes"),
    [
        ("crabs-seabed", {"train": 86, "val": 55}),
        ("prawn-ponds", {"train": 2016, "val": 591}),
        ("urchins-voc", {"": 1361}),
    ],
)
def test_public_data_sets(data, name, boxes):
    dataset = read_dataset(data / name)
    assert {split: sum(len(s.labels) for s in dataset.samples(split)) for split in dataset.splits} == boxes
    assert [problem for problem in check(dataset) if problem.fatal] == []

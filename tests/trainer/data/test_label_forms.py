"""Labels as people's tools really write them."""

import base64
import json
import shutil
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crabcore.errors import CrabmapError
from edge.media.images import IMAGE_SUFFIXES, find_files, read_image, write_image
from tests.support.datasets import (
    CLASSES,
    SIZE_PX,
    as_coco,
    as_labelme,
    as_voc,
    as_yolo,
    coco_of,
    labelme_of,
    shots,
    voc_of,
    write,
    yolo_lines,
)
from tests.trainer.data.test_datasets import as_lists, contents, rewritten
from trainer.data.check import shared_videos
from trainer.data.dataset import read_dataset
from trainer.data.domains import find_domains
from trainer.data.formats import finder
from trainer.data.formats.yolo_pose import LineKind, line_kinds

MADE = shots(videos=2, frames=2, val_videos=1, classes=2, name="蟹塘 ")
EXPECTED = {(shot.stem, shot.split, shot.stem.split("_")[0]): shot.boxes for shot in MADE}
BOX = "0 0.5 0.5 0.25 0.25"


def picture(path):
    write_image(path, MADE[0].bgr)
    return path


def boxes_px(root):
    return np.vstack([sample.xyxy for sample in read_dataset(root).samples("")]) * (SIZE_PX * 2)


def messages(root, fatal):
    return "\n".join(problem.message for problem in read_dataset(root).problems if problem.fatal == fatal)


def class_by_picture(root):
    dataset = read_dataset(root)
    return {s.path.stem: dataset.classes[s.labels[0].class_id] for s in dataset.samples(*dataset.splits)}


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("form", [as_lists, as_coco, as_voc, as_labelme])
def test_every_text_file_may_be_gbk_or_utf_16(tmp_path, form, encoding):
    form(tmp_path, MADE)
    write(tmp_path / "domains.csv", "文件,池塘\n" + "".join(f"{s.stem}.png,{s.stem[:4]}东\n" for s in MADE))
    for path in find_files(tmp_path, {".txt", ".yml", ".json", ".xml", ".csv"}):
        text = path.read_text(encoding="utf-8")
        text = json.dumps(json.loads(text), ensure_ascii=False) if path.suffix == ".json" else text
        declaration = '<?xml version="1.0" encoding="GB2312"?><!-- 河蟹 -->' if path.suffix == ".xml" else ""
        path.write_bytes((declaration + text).encode(encoding))
    assert contents(tmp_path) == {(stem, split, f"{video}东"): b for (stem, split, video), b in EXPECTED.items()}


@pytest.mark.parametrize("entity", ['"box"', 'SYSTEM "name.txt"'])
def test_xml_entities_are_not_expanded(tmp_path, entity):
    picture(tmp_path / "a.png")
    write(tmp_path / "name.txt", "box")
    body = voc_of([(0, 1, 1, 9, 9)]).replace(">box<", ">&name;<")
    (tmp_path / "a.xml").write_bytes(f"<!DOCTYPE annotation [<!ENTITY name {entity}>]>{body}".encode("utf-16"))
    assert "entities" in messages(tmp_path, fatal=True)
    assert read_dataset(tmp_path).classes == []


def test_voc_with_a_namespace_and_suffixes_in_its_lists(tmp_path):
    rewritten(as_voc(tmp_path, MADE), "*.xml", lambda text: text.replace("<annotation>", '<annotation xmlns="urn:a">'))
    rewritten(tmp_path, "*.txt", lambda text: "\n".join(f"JPEGImages\\{line}.png" for line in text.splitlines()))
    assert contents(tmp_path) == EXPECTED


def turned_coco(angle_deg, **more):
    file = coco_of(MADE[:1], "a.png")
    file["annotations"] = [file["annotations"][0] | {"bbox": [70, 50, 50, 20], "attributes": {"rotation": angle_deg}}]
    file["annotations"][0] |= more
    return "a.json", json.dumps(file)


def turned_voc(angle_deg):
    turn = f"<attributes><attribute><name>rotation</name><value>{angle_deg}</value></attribute></attributes>"
    return "a.xml", voc_of([(0, 70, 50, 120, 70)]).replace("</object>", f"{turn}</object>")


def turned_rolabelimg(angle_deg):
    box = f"<robndbox><cx>95</cx><cy>60</cy><w>50</w><h>20</h><angle>{np.radians(angle_deg)}</angle></robndbox>"
    return "a.xml", voc_of([]).replace("</annotation>", f"<object><name>box</name>{box}</object></annotation>")


def turned_corners(angle_deg):
    return cv2.boxPoints(((95, 60), (50, 20), angle_deg))


def turned_labelme(angle_deg):
    shape = {"label": "box", "shape_type": "rotation", "points": turned_corners(angle_deg).tolist()}
    return "a.json", json.dumps(labelme_of([shape | {"direction": np.radians(angle_deg)}]))


TURNED = {
    "coco": turned_coco,
    "coco with its box again": lambda angle: turned_coco(angle, segmentation=[[70, 50, 120, 50, 120, 70, 70, 70]]),
    "coco with its corners": lambda angle: turned_coco(angle, segmentation=[turned_corners(angle).ravel().tolist()]),
    "voc": turned_voc,
    "rolabelimg": turned_rolabelimg,
    "x-anylabeling": turned_labelme,
    "yolo": lambda angle: ("a.txt", " ".join(map(str, [0, *(turned_corners(angle) / SIZE_PX).ravel()]))),
}


@pytest.mark.parametrize("form", TURNED)
def test_a_turned_box_gives_the_box_round_opencvs_corners(tmp_path, form):
    picture(tmp_path / "a.png")
    for angle_deg in (0, 30, 90, 135.5, -20, 350):
        name, text = TURNED[form](angle_deg)
        write(tmp_path / name, text)
        corners = turned_corners(angle_deg)
        assert boxes_px(tmp_path)[0] == pytest.approx([*corners.min(axis=0), *corners.max(axis=0)], abs=1e-3)


def test_a_masks_box_is_not_turned_again(tmp_path):
    picture(tmp_path / "a.png")
    name, text = turned_coco(90, segmentation={"counts": [], "size": SIZE_PX[::-1]})
    write(tmp_path / name, text)
    assert boxes_px(tmp_path)[0] == pytest.approx([70, 50, 120, 70])


@pytest.mark.parametrize("visibility", ["", " 2", " 1"])
@pytest.mark.parametrize("keypoints", [1, 2, 3, 8])
@pytest.mark.parametrize("stated", [True, False])
def test_pose_labels_give_their_boxes(tmp_path, stated, keypoints, visibility):
    rng = np.random.default_rng(0)

    def with_keypoints(line):
        centre, size = np.array(line.split()[1:], float).reshape(2, 2)
        return line + "".join(
            f" {x} {y}{visibility}" for x, y in centre + size * rng.uniform(-0.5, 0.5, (keypoints, 2))
        )

    rewritten(as_yolo(tmp_path, MADE), "*frame*.txt", lambda text: "\n".join(map(with_keypoints, text.splitlines())))
    if stated:
        write(tmp_path / "data.yaml", f"kpt_shape: [{keypoints}, {2 + bool(visibility)}]")
    assert contents(tmp_path) == EXPECTED


@pytest.mark.parametrize("points", [3, 4, 6, 12])
@pytest.mark.parametrize("sides", [(0.03, 0.3), (0.3, 0.9)])
def test_polygons_and_poses_of_one_length_are_never_taken_for_each_other(points, sides):
    rng = np.random.default_rng(points)
    for _ in range(3):
        poses, polygons = [], []
        for size in rng.uniform(*sides, (20, 1)) * rng.uniform(0.7, 1, (20, 2)):
            centre = rng.uniform(size / 2, 1 - size / 2)
            poses.append([*centre, *size, *(centre + size * rng.uniform(-0.5, 0.5, (points - 2, 2))).ravel()])
            angles = rng.uniform(0, 7) + (np.arange(points) + rng.uniform(-0.3, 0.3, points)) * 2 * np.pi / points
            polygons.append((centre + size / 2 * np.c_[np.cos(angles), np.sin(angles)]).ravel())
        assert line_kinds(polygons, {}) == {2 * points: LineKind.POLYGON}
        allowed = {LineKind.POSE} if sides[1] < 0.5 else {LineKind.POSE, LineKind.AMBIGUOUS}
        assert line_kinds(poses, {})[2 * points] in allowed


def test_a_pose_that_lacks_a_keypoint_is_no_polygon():
    pose = [0.75, 0.75, 0.1, 0.1, 0.72, 0.73, 0.78, 0.76, 0.74, 0.78]
    assert line_kinds([pose] * 9 + [pose[:-2]], {}) == {10: LineKind.POSE, 8: LineKind.POSE}


def test_a_label_file_named_by_a_query(tmp_path):
    for path in list(as_yolo(tmp_path, MADE).rglob("*frame*.txt")):
        path.rename(path.with_stem(f"?d=june%2F{quote(path.stem)}"))
    assert contents(tmp_path) == EXPECTED


def test_a_line_that_could_be_either_is_asked_about(tmp_path):
    picture(tmp_path / "a.png")
    write(tmp_path / "a.txt", "0 0.5 0.5 0.75 0.5 0.5 0.25")
    assert "'task: segment' or 'task: pose'" in messages(tmp_path, fatal=True)
    for task, box in {"segment": [96, 32, 144, 64], "pose": [24, 32, 168, 96]}.items():
        write(tmp_path / "data.yaml", f"task: {task}")
        assert boxes_px(tmp_path).tolist() == [box]
    write(tmp_path / "data.yaml", "kpt_shape: [4, 2]")
    assert "keypoints of kpt_shape" in messages(tmp_path, fatal=True)


def test_an_angle_is_not_taken_for_a_confidence(tmp_path):
    picture(tmp_path / "a.png")
    write(tmp_path / "a.txt", f"{BOX} 1.57")
    assert "angles" in messages(tmp_path, fatal=True)


@pytest.mark.parametrize(
    "lines",
    [
        "train: images/train\nval: images/valid",
        "train: images/train\nval: vall/images",
        "train: images/train\nval: images/train",
        "train: images/train\nvall: images/val",
        "train: images/train\nval:",
        "train: images/train",
        "train: images/trian\nval: images/val",
        "trian: images/train\nval: images/val",
    ],
)
def test_a_mistyped_split_is_found_by_its_folder_and_reported(tmp_path, lines):
    write(as_yolo(tmp_path, MADE) / "data.yaml", f"{lines}\nnames: {CLASSES}")
    picture(tmp_path / "runs" / "val" / "plot.png")
    assert contents(tmp_path) == EXPECTED
    assert "is taken for" in messages(tmp_path, fatal=False)


def test_a_split_whose_folder_has_another_name(tmp_path):
    as_yolo(tmp_path, MADE)
    for folder in ("images", "labels"):
        (tmp_path / folder / "val").rename(tmp_path / folder / "june")
    for key in ("val：", "valid: ", "vaild: ", "验证集: "):
        write(tmp_path / "data.yaml", f"train: images/train\n{key}images/june\nnames: [box，disc]")
        assert contents(tmp_path) == EXPECTED
    write(tmp_path / "data.yaml", "train: images/train\nval: images/july")
    with pytest.raises(CrabmapError, match=r"images/july for val, which is missing; is .*june meant"):
        read_dataset(tmp_path).samples("val")
    write(tmp_path / "data.yaml", "train: images/train")
    assert "does not list are left out: 2" in messages(tmp_path, fatal=False)
    write(tmp_path / "data.yaml", "train: images/train\ntrain: images/june")
    with pytest.raises(CrabmapError, match="train twice"):
        read_dataset(tmp_path)


def test_one_folder_for_train_and_val_is_no_split_but_test_stays_apart(tmp_path):
    for folder in ("all", "held"):
        write(picture(tmp_path / folder / "a.png").with_suffix(".txt"), BOX)
    write(tmp_path / "data.yaml", "train: all\nval: ./all\ntest: held")
    assert {split: len(samples) for split, samples in read_dataset(tmp_path).splits.items()} == {"": 1, "test": 1}


@pytest.mark.parametrize(
    ("folder", "split"),
    [
        ("训练集", "train"),
        ("河蟹验证集2", "val"),
        ("测试", "test"),
        ("驗證數據", "val"),
        ("测试塘", ""),
        ("testset", "test"),
        ("train_val", "train"),
    ],
)
def test_chinese_folder_names(tmp_path, folder, split):
    picture(tmp_path / folder / "图片" / "a.png")
    write(tmp_path / folder / "标签" / "a.txt", BOX)
    assert len(read_dataset(tmp_path).samples(split)[0].labels) == 1


@pytest.mark.parametrize(
    ("pictures", "labels"), [("image", "label"), ("JPEGImages", "YOLOLabels"), ("照片", "标签"), (".", "labels")]
)
def test_other_names_for_the_folders_of_pictures_and_labels(tmp_path, pictures, labels):
    picture(tmp_path / pictures / "a.png")
    write(tmp_path / labels / "a.txt", BOX)
    assert len(boxes_px(tmp_path)) == len(boxes_px(tmp_path / pictures)) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("set/labels/Classes.txt", "prawn"),
        ("set/类别.txt", "prawn，crab"),
        ("labels.txt", "__ignore__\n_background_\nprawn"),
        ("set/classes.txt", "1: crab\n0: prawn"),
        ("set/pond.yaml", "names: prawn, crab"),
        ("settings/pond.yaml", "classes: [“prawn”]"),
        ("data.yaml", "nc:2\nnames:\n  0:prawn\n  1:crab"),
    ],
)
def test_class_names_in_other_files_and_spellings(tmp_path, name, text):
    picture(tmp_path / "set" / "images" / "a.png")
    write(tmp_path / "set" / "labels" / "a.txt", BOX)
    write(tmp_path / "set" / "other.yaml", "{not: yaml")
    write(tmp_path / name, text)
    assert class_by_picture(tmp_path) == {"a": "prawn"}


def folders_by_split(root):
    return {split: [each.path.parent.name for each in samples] for split, samples in read_dataset(root).splits.items()}


@pytest.mark.parametrize(
    ("name", "line"),
    [("ImageSets/Main/{}.txt", "{}/a"), ("{}.txt", "data/{}/a.png"), ("{}_list.txt", "{0}/a.png {0}/a.xml")],
)
@pytest.mark.parametrize(
    ("suffix", "labels"), [(".txt", BOX), (".xml", voc_of([(0, 1, 1, 9, 9)]))], ids=["yolo", "voc"]
)
def test_lists_split_pictures_whose_names_repeat(tmp_path, suffix, labels, name, line):
    for split, video in {"train": "north", "val": "south"}.items():
        write(picture(tmp_path / video / "a.png").with_suffix(suffix), labels)
        write(tmp_path / name.format(split), line.format(video))
    assert folders_by_split(tmp_path) == {"train": ["north"], "val": ["south"]}


def test_the_splits_of_a_data_set_that_was_unpacked_into_a_folder(tmp_path):
    for video in ("north", "south"):
        write(picture(tmp_path / "set" / video / "a.png").with_suffix(".txt"), BOX)
    write(tmp_path / "set" / "pond.yaml", "train: north\nval:south\nnames: [crab]")
    assert folders_by_split(tmp_path) == {"train": ["north"], "val": ["south"]}


def test_one_coco_file_for_pictures_in_the_folders_of_a_split(tmp_path):
    picture(tmp_path / "val" / "a.png")
    name, text = turned_coco(0)
    write(tmp_path / name, text)
    assert folders_by_split(tmp_path) == {"val": ["val"]}
    write(tmp_path / name, turned_coco(0, bbox=[0.4, 0.4, 0.2, 0.2])[1])
    assert "COCO wants pixels" in messages(tmp_path, fatal=True)


def test_labelmes_drawings_are_no_pictures_and_a_dotted_name_takes_no_other(tmp_path):
    for name in ("a", "a_json/img", "a_json/label_viz", "AnnotationsVisualization/a"):
        picture(tmp_path / f"{name}.png")
    write(tmp_path / "a.2.json", json.dumps(labelme_of([shape("rectangle", [[1, 1], [9, 9]])], "a.2.png")))
    assert [sample.labels for sample in read_dataset(tmp_path).samples("")] == [[]]


def test_each_folder_has_the_classes_beside_its_labels(tmp_path):
    for name in ("train", "val"):
        picture(tmp_path / name / "images" / f"{name}.png")
        write(tmp_path / name / "labels" / f"{name}.txt", BOX)
    write(tmp_path / "train" / "labels" / "classes.txt", "prawn")
    assert class_by_picture(tmp_path) == {"train": "prawn", "val": "prawn"}
    assert class_by_picture(tmp_path / "val") == {"val": "prawn"}
    write(picture(tmp_path / "june" / "june.png").with_suffix(".txt"), BOX)
    assert "june.txt line 1 has class 0, which has no name" in messages(tmp_path, fatal=True)
    write(tmp_path / "june" / "classes.txt", "snail\nprawn")
    assert class_by_picture(tmp_path) == {"train": "prawn", "val": "prawn", "june": "snail"}
    write(tmp_path / "data.yaml", "names: [Prawn]")
    with pytest.raises(CrabmapError, match=r"is snail in .*classes.txt but Prawn in .*data.yaml; make them agree$"):
        class_by_picture(tmp_path)


@pytest.mark.parametrize(
    "respell",
    [quote, lambda stem: quote(stem, encoding="gbk"), "0a1b2c3d-{}".format, "{}.png".format],
    ids=["utf-8", "gbk", "upload", "suffix"],
)
@pytest.mark.parametrize(("form", "suffix"), [(as_yolo, ".txt"), (as_voc, ".xml")])
def test_label_files_that_a_tool_renamed(tmp_path, form, suffix, respell):
    for path in list(form(tmp_path, MADE).rglob(f"*frame*{suffix}")):
        path.rename(path.with_stem(respell(path.stem)))
    assert contents(tmp_path) == EXPECTED


@pytest.mark.parametrize(
    "address",
    [
        "images/{}.png",
        "/data/local-files/?d=june%2F{}.png",
        "/data/upload/3/0a1b2c3d-{}.png",
        "https://example.invalid/june/{}.png?Expires=1.5&Signature=a/b.c#top",
    ],
)
def test_coco_pictures_named_by_url(tmp_path, address):
    def respell(text):
        file = json.loads(text)
        for image in file["images"]:
            image["file_name"] = address.format(quote(image["file_name"]))
        return json.dumps(file)

    assert contents(rewritten(as_coco(tmp_path, MADE, "{}"), "*.json", respell)) == EXPECTED


def test_a_label_file_goes_to_no_other_picture_and_is_not_lost_in_silence(tmp_path):
    for stem in ("a b", "north_1"):
        picture(tmp_path / f"{stem}.png")
    for name in ("a%20b.txt", "20260601-north_1.txt", "elsewhere/c.txt"):
        write(tmp_path / name, BOX)
    picture(tmp_path / "a%20b.png")
    assert [len(sample.labels) for sample in read_dataset(tmp_path).samples("")] == [0, 1, 0]
    assert messages(tmp_path, fatal=False).count("has no picture") == 2


@pytest.mark.parametrize(
    "table",
    [
        "file,domain\na.jpg，东塘 1\nb.jpg，东塘 1",
        "file，domain\na.jpg,东塘 1\nb.jpg；东塘　\uff11",
        "文件名，池塘；水色\na.jpg，东塘 1；绿\nB.JPG，东塘 1",
        "File name,Domain,Water\na.jpg，东塘 1,,\nb.jpg,东塘 1，green",
        "图片名称,塘号,备注\na.jpg，东塘 1,绿,\nb.jpg,东塘 1。",
        "file,domain\na.jpg 东塘 1\n“b.jpg”、“东塘 1”，",
        "file\tdomain\nD:\\蟹\\images\\a.jpg\t东塘 1\nD:\\蟹\\other\\a.jpg\t西塘\n/data/local-files/?d=%62.jpg\t东塘 1",
    ],
)
def test_domains_csv_in_other_spellings(tmp_path, table):
    write(tmp_path / "Domains.CSV", table)
    assert find_domains(tmp_path, [tmp_path / "images" / name for name in ("a.jpg", "b.jpg")]) == ["东塘 1"] * 2


def test_domains_csv_keeps_a_comma_in_a_name_and_reports_what_it_lacks(tmp_path):
    write(tmp_path / "domains.csv", "file,domain\na_1.jpg,东塘，北\nb_1.jpg,")
    remarks = []
    assert find_domains(tmp_path, [tmp_path / "a_1.jpg", tmp_path / "b_1.jpg"], remarks.append) == ["东塘，北", "b"]
    assert "b_1.jpg" in remarks[0]


def test_linked_folders_are_read_once_despite_loops(tmp_path):
    root = as_yolo(tmp_path / "set", MADE)
    (root / "images" / "val").rename(tmp_path / "disk")
    (root / "images" / "train").rename(root / "a-raw")
    picture(tmp_path / "unrelated" / "a.png")
    links = {"images/val": "../../disk", "images/train": "../a-raw", "again": "a-raw", "up": "..", "self": "."}
    for link, target in (links | {"images/val/back": root, "knot": "knot"}).items():
        (root / link).symlink_to(target)
    assert len(find_files(root, IMAGE_SUFFIXES)) == len(read_dataset(root).samples("", "train", "val")) == len(MADE)
    assert contents(root) == EXPECTED
    shutil.rmtree(tmp_path / "disk")
    assert "val is a link to ../../disk, which is missing" in messages(root, fatal=True)


@pytest.mark.parametrize("form", [as_coco, as_voc, as_labelme])
def test_a_second_path_to_a_data_set_adds_nothing(tmp_path, form):
    form(tmp_path / "june", MADE)
    (tmp_path / "a-latest").symlink_to("june")
    assert contents(tmp_path) == EXPECTED
    assert len(read_dataset(tmp_path).samples("", "train", "val")) == len(MADE)


def test_a_link_from_val_to_train_is_a_leak(tmp_path):
    write(picture(tmp_path / "train" / "a_1.png").with_suffix(".txt"), BOX)
    (tmp_path / "val").symlink_to("train")
    assert len(shared_videos(read_dataset(tmp_path))) == 1


def test_folders_that_all_link_to_each_other_are_walked_quickly(tmp_path):
    for number in range(14):
        write(tmp_path / str(number) / "a.txt", "")
        for other in range(14):
            (tmp_path / str(number) / f"to{other}").symlink_to(f"../{other}")
    assert find_files(tmp_path, {".txt"}) == sorted(tmp_path / str(number) / "a.txt" for number in range(14))


def shape(kind, points, label="box", group_id=None):
    return {"label": label, "shape_type": kind, "points": points, "group_id": group_id}


@pytest.mark.parametrize(
    ("shapes", "boxes"),
    [
        ([shape("rectangle", [[50, 10], [20, 40]])], [[20, 10, 50, 40]]),
        ([shape("rectangle", [[50, 40], [20, 10], [50, 10], [20, 40]])], [[20, 10, 50, 40]]),
        ([{"label": "box", "points": [[20, 10], [50, 20], [30, 40]]}], [[20, 10, 50, 40]]),
        ([shape("circle", [[50, 50], [53, 46]])], [[45, 45, 55, 55]]),
        (
            [shape("polygon", [[x, 10], [x + 9, 10], [x, 40]], group_id=0) for x in (20, 41)]
            + [shape("rectangle", [[1, 1], [9, 9]], "disc", 0), shape("rectangle", [[2, 2], [8, 8]])],
            [[20, 10, 50, 40], [1, 1, 9, 9], [2, 2, 8, 8]],
        ),
        ([shape("rectangle", [[1, 1], [9, 9]], group_id=1), shape("point", [[30, 30]], group_id=1)], [[1, 1, 9, 9]]),
    ],
)
def test_labelme_shapes(tmp_path, shapes, boxes):
    data = base64.b64encode(picture(tmp_path / "a.png").read_bytes()).decode()
    write(tmp_path / "a.json", json.dumps(labelme_of(shapes) | {"imageData": data}))
    assert boxes_px(tmp_path) == pytest.approx(np.array(boxes))


def test_labelme_points_and_lines_are_reported_and_never_make_an_empty_picture(tmp_path):
    for stem, boxes in {"a": [], "b": [shape("rectangle", [[1, 1], [9, 9]])]}.items():
        picture(tmp_path / f"{stem}.png")
        shapes = [*boxes, shape("point", [[5, 5]]), shape("line", [[1, 1], [50, 50]], "scale")]
        write(tmp_path / f"{stem}.json", json.dumps(labelme_of(shapes)))
    assert class_by_picture(tmp_path) == {"b": "box"}
    assert messages(tmp_path, fatal=False).count("1 point 'box', 1 line 'scale'") == 2


def test_labelme_finds_its_picture_by_a_windows_path(tmp_path):
    for folder, name in {"north": "a", "south": "renamed"}.items():
        picture(tmp_path / "pictures" / folder / "a.png")
        file = labelme_of([shape("rectangle", [[1, 1], [9, 9]], folder)], f"..\\pictures\\{folder}\\a.png")
        write(tmp_path / "json" / f"{name}.json", json.dumps(file))
    dataset = read_dataset(tmp_path)
    assert [dataset.classes[sample.labels[0].class_id] for sample in dataset.samples("")] == ["north", "south"]


@pytest.mark.parametrize("tool_obeys_exif", [True, False])
def test_labelme_boxes_land_on_the_upright_picture(tmp_path, tool_obeys_exif):
    shot, exif = shots(videos=1, frames=1)[0], Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(shot.bgr).save(tmp_path / "a.jpg", exif=exif, quality=98)
    x, y, width, height = cv2.boundingRect((read_image(tmp_path / "a.jpg").min(axis=2) > 200).astype(np.uint8))
    upright = (x, y, x + width, y + height)
    box, size_px = (upright, SIZE_PX[::-1]) if tool_obeys_exif else (shot.boxes[0][1:], SIZE_PX)
    write(tmp_path / "a.json", json.dumps(labelme_of([shape("rectangle", [box[:2], box[2:]])], "a.jpg", size_px)))
    assert read_dataset(tmp_path).samples("")[0].xyxy[0] * (SIZE_PX[::-1] * 2) == pytest.approx(upright)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:70], "cut short"),
        (lambda text: "", "empty or damaged"),
        (lambda text: "\0" * 99, "not text"),
        (lambda text: text.replace("rectangle", "star"), "unknown type star"),
        (lambda text: text.replace("rectangle", "polygon"), "polygon of 2 points"),
        (lambda text: text.replace(": 192", ": 500"), "500x128"),
    ],
)
def test_a_damaged_labelme_file_is_named(tmp_path, change, cause):
    with pytest.raises(CrabmapError, match=f"frame000.json.*{cause}"):
        read_dataset(rewritten(as_labelme(tmp_path, MADE), "*0_frame000.json", change)).for_training()


def test_a_labelme_file_without_its_picture_takes_no_namesake(tmp_path):
    as_labelme(tmp_path, MADE)
    picture(tmp_path / "val" / "a.png")
    write(tmp_path / "train" / "a.json", json.dumps(labelme_of([]) | {"imageData": "AAAA"}))
    assert "only as imageData; put a.png beside it" in messages(tmp_path, fatal=True)


def test_an_export_beside_labelme_files_is_read_unless_it_is_stale(tmp_path):
    as_labelme(tmp_path, MADE)
    write(tmp_path / "classes.txt", "\n".join(CLASSES))
    for shot in MADE:
        last = write(tmp_path / shot.split / f"{shot.stem}.txt", yolo_lines(shot))
    assert contents(tmp_path) == EXPECTED
    write(last, BOX)
    with pytest.raises(CrabmapError, match="YOLO and in LabelMe"):
        read_dataset(tmp_path)


@given(
    st.sampled_from(["rectangle", "circle", "polygon", "rotation", "point", None]),
    st.lists(st.lists(st.floats(-50, 250) | st.floats(), min_size=2, max_size=2), max_size=5),
)
def test_any_labelme_shape_gives_sound_boxes_or_a_problem(tmp_path_factory, kind, points):
    root = picture(tmp_path_factory.getbasetemp() / "any-shape" / "a.png").parent
    write(root / "a.json", json.dumps(labelme_of([shape(kind, points)])))
    dataset = read_dataset(root)
    boxes = [label.xyxy for sample in dataset.splits.get("", []) for label in sample.labels]
    assert boxes or dataset.problems
    assert all(0 <= left < right <= 1 and 0 <= top < bottom <= 1 for left, top, right, bottom in boxes)


@pytest.mark.parametrize(
    ("name", "named_in"), [("{}/a.jpg", "all.json"), ("a.jpg", "images/{}/labels.json"), ("a.jpg", "json/{}.json")]
)
def test_finding_pictures_whose_names_repeat_takes_linear_work(tmp_path, monkeypatch, name, named_in):
    looked_at = []
    for key in ("_parts", "_folders", "_split", "_suffix"):
        real = getattr(finder, key)
        monkeypatch.setattr(finder, key, lambda path, real=real: looked_at.append(path) or real(path))

    def work(folders):
        looked_at.clear()
        paths = [tmp_path / "images" / f"v{number}" / "a.jpg" for number in range(folders)]
        find = finder.PictureFinder(paths)
        videos = [path.parent.name for path in paths]
        assert [find(name.format(video), tmp_path / named_in.format(video)) for video in videos] == paths
        return len(looked_at)

    assert 0 < work(200) <= 4 * work(50)

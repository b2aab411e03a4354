import os
import sys

import onnx
import pytest

from crabcore.errors import CrabmapError
from crabcore.progress import silent
from edge.detect.model_file import load_model, with_info
from edge.media.images import write_image
from tests.support.datasets import as_yolo, shots, write
from tests.support.paths import ROOT
from tests.support.studies import blob_table, opened
from trainer.data.duplicates import digest
from trainer.research.study.cells import AT_RANDOM, BY_DOMAIN, open_study
from trainer.research.study.run import check_folder

STUDIES = ROOT / "studies"
DATA = '[[data]]\npath = "ponds"\n'


@pytest.fixture
def folder(tmp_path):
    as_yolo(tmp_path / "ponds", shots(8, 3, val_videos=1, classes=2))
    return tmp_path


def keys(folder, text):
    return {cell.key for cell in opened(folder, text).cells()}


def domains(cell, side):
    return {sample.domain for sample in cell.samples(getattr(cell.split, side))}


def test_the_defaults(folder):
    cells = opened(folder, DATA).cells()
    arms = [(arm.treatment.name, arm.splitting, arm.detector.name) for arm in dict.fromkeys(c.arm for c in cells)]
    assert arms == [("raw", BY_DOMAIN, "slim"), ("two-step", BY_DOMAIN, "slim"), ("raw", AT_RANDOM, "slim")]
    assert {(cell.seed, cell.fold) for cell in cells} == {(seed, fold) for seed in range(3) for fold in range(3)}
    assert not any("val" in sample.path.parts for sample in cells[0].data.samples)
    assert cells[0].split == cells[3].split  # or differences would not be paired


def test_a_file_as_people_type_it_is_the_same_study(folder):
    typed = '\ufeff# 研究\r\nEnhancements = "Two_Step"\r\n\r\n[Data]\r\nPath = "./ponds/"\r\nRole = "Discovery"\r\n'
    assert keys(folder, typed + '[detector]\r\nNetwork = " SLIM"\r\nBox_Loss = ["DIoU"]') == keys(folder, DATA)


@pytest.mark.parametrize(
    "change",
    [
        "steps = 7",
        "epochs = 2",
        "batch = 4",
        "learning_rate = 0.001",
        "checks = 0",
        'box_loss = "giou"',
        'anchors = "coco"',
        "dmcl = true",
        "nms_iou = 0.7",
        'size = "320x320"',
        'init = "none"',
        'network = "full"',
    ],
)
def test_a_changed_setting_reuses_no_cell(folder, change):
    assert not keys(folder, DATA) & keys(folder, f"{DATA}[[detector]]\n{change}")


@pytest.mark.parametrize("what", ["picture", "label", "domain", "class", "script"])
def test_changed_files_reuse_no_cell(folder, what):
    text = DATA + blob_table(folder)
    before, picture = keys(folder, text), folder / "ponds/images/train/pond0_frame000.png"
    if what == "picture":
        times = picture.stat()
        write_image(picture, shots(seed=1)[0].bgr)
        os.utime(picture, ns=(times.st_atime_ns, times.st_mtime_ns))
    else:
        path, content = {
            "label": ("ponds/labels/train/pond0_frame000.txt", "0 0.5 0.5 0.2 0.2"),
            "domain": ("ponds/domains.csv", "file,domain\npond0_frame000.png,pond1"),
            "class": ("ponds/classes.txt", "disc\nbox"),
            "script": ("blob_detector.py", "edited"),
        }[what]
        write(folder / path, content)
    assert not before & keys(folder, text)


def test_a_larger_study_keeps_the_cells_that_it_has(folder):
    small = keys(folder, "seeds = 1\n" + DATA)
    (folder / "ponds").rename(folder / "池塘")
    assert small < keys(folder, 'enhancements = ["two-step", "msrcr"]\n[[data]]\npath = "池塘"')


def test_axes_multiply_and_tests_share_their_training(folder):
    head = 'seeds = 1\nrandom_split = false\nenhancements = [{train = "raw", test = "msrcr:small_px=5"}]\n'
    limits = 'most_pictures = ["all", 4]\nmost_domains = [0, 1]\n'
    axes = '[[detector]]\nbox_loss = ["diou", "giou"]\nanchors = ["kmeans++", "kmeans", "coco"]\nnms_iou = [0.5, 0.7]'
    study = opened(folder, head + DATA + limits + axes)
    assert len(study.cells()) == 2 * 4 * 12 * 3
    assert study.detectors[-1].name == "slim, giou, coco anchors, NMS 0.7"
    whole = [cell for cell in study.cells() if cell.arm.subset.name == "ponds"]
    assert (len({cell.key for cell in whole}), len({cell.training_key for cell in whole})) == (72, 18)


def test_a_fixed_list_with_a_fixed_schedule(folder):
    lists = 'train_domains = ["POND0", "pond1", "pond2"]\ntest_domains = "pond7"\npool_splits = true\n'
    cells = opened(folder, f"seeds = 1\n{DATA}{lists}[[detector]]\nchecks = 0\nepochs = 12").cells()
    assert len(cells) == 2
    assert [domains(cells[0], side) for side in ("train", "val", "test")] == [
        {"pond0", "pond1", "pond2"},
        set(),
        {"pond7"},
    ]
    assert cells[0].arm.detector.trainer.recipe_for(9, (640, 384), 0).steps == 12 * 9 * 640 * 384 // (16 * 192 * 192)


def test_scenes_and_patterns_give_domains(tmp_path):
    made = shots(1, 9, val_videos=0)
    for shot, number in zip(made, [1, 2, 9, 30, 31, 70, 75, 80, 200], strict=True):
        shot.stem = f"{number:04}"
    as_yolo(tmp_path / "ponds", made)
    scenes = [sample.domain for sample in opened(tmp_path, DATA + "scene_gap = 7").data[0].samples]
    assert scenes == ["from 1"] * 3 + ["from 30"] * 2 + ["from 70"] * 3 + ["from 200"]
    tens = [sample.domain for sample in opened(tmp_path, DATA + r"domain_pattern = '/(\d{3})'").data[0].samples]
    assert tens == ["000"] * 3 + ["003"] * 2 + ["007"] * 2 + ["008", "020"]
    with pytest.raises(CrabmapError, match="nothing tells the domain of 9 pictures"):
        opened(tmp_path, DATA)


def test_one_view_under_two_domains_is_not_on_two_sides(folder):
    pictures = folder / "ponds/images/train"
    for video in range(1, 7):
        (pictures / f"pond{video}_frame000.png").write_bytes((pictures / "pond0_frame000.png").read_bytes())
    for cell in opened(folder, "random_split = false\n" + DATA).cells():
        train, test = ({digest(s.path) for s in cell.samples(side)} for side in (cell.split.train, cell.split.test))
        assert not train & test


def test_a_starter_is_refused_for_what_it_had_as_background(folder):
    (folder / "ponds").rename(folder / "urchins-voc")
    with pytest.raises(CrabmapError, match=r"starter-slim\.onnx was trained on pictures or videos of urchins-voc"):
        opened(folder, '[[data]]\npath = "urchins-voc"')


@pytest.mark.parametrize("kind", ["pictures", "set_aside", "videos"])
def test_weights_that_have_seen_the_data_are_refused(folder, kind):
    model, mark = load_model(), "pond3" if kind == "videos" else digest(next(folder.rglob("pond3_*.png")))
    info = model.info.model_copy(update={"trained_on": {"seen": {kind: [mark]}}})
    (folder / "mine.onnx").write_bytes(with_info(onnx.load(model.path), info))
    with pytest.raises(CrabmapError, match=r"mine\.onnx was trained on pictures or videos of ponds"):
        opened(folder, DATA + '[[detector]]\ninit = "mine.onnx"')


def test_results_may_not_go_where_they_would_be_read_as_pictures(folder):
    with pytest.raises(CrabmapError, match="is inside the data set"):
        check_folder(opened(folder, DATA), folder / "ponds" / "results")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "data is missing"),
        ("seed = 1\n" + DATA, "unknown setting seed; did you mean seeds"),
        (DATA + "seeds = 1", r"seeds in \[data\] 1; it belongs above the first section"),
        (DATA + "steps = 1", r"it belongs under \[detector\]"),
        ("folds = 1\n" + DATA, "folds: Input should be greater"),
        ("folds = 8\n" + DATA, "ponds cannot be split: 8 folds need boxes in 8 domains, and it has 7"),
        ('enhancements = "msrc"\n' + DATA, "no enhancement named 'msrc'"),
        ('random_split = "msrcr"\n' + DATA, "msrcr, which is not among the enhancements"),
        ("best_by_nmss = 1\n" + DATA, "chooses among the methods in screen"),
        (DATA + 'classes = "crab"', "no boxes of crab, only of box, disc"),
        (DATA + 'test_domains = "lake"', "no domain lake"),
        (DATA + 'test_domains = "pond1"\ntrain_domains = "Pond1"', "pond1 is in both"),
        (DATA + 'domain_pattern = "("', "valid regular expression"),
        (DATA + 'role = "replication"', "needs a data set with role"),
        (DATA + DATA, "the same name"),
        ('[[data]]\npath = "$NO_SUCH_PLACE/x"', "NO_SUCH_PLACE is not set"),
        (DATA + '[[detector]]\nnetwork = "yolov9"', "no network named 'yolov9'"),
        (DATA + '[[detector]]\nnetwork = "yolov3"\ninit = "slim"', "cannot start yolov3"),
        (DATA + '[[detector]]\nbox_loss = "ciou"', "no box loss named 'ciou'"),
        (DATA + '[[detector]]\nsize = "640x360"', "in steps of 32"),
        (DATA + "[[detector]]\nsteps = 1\nepochs = 1", "steps or epochs"),
        (DATA + "[[detector]]\nsteps = 1\n[[detector]]\nsteps = 2", "both called slim"),
        (DATA + '[[detector]]\nname = "x"\ncommand = "no-such-program"', "no such program"),
        (DATA + '[[detector]]\nname = "x"\ncommand = "true"\nepochs = 1', "give it to the command"),
        ('seeds = 100\nenhancements = "all"\n' + DATA + "most_domains = [1, 2, 3]", "the limit is 20000"),
    ],
)
def test_a_fault_is_named_before_any_training(folder, text, cause):
    with pytest.raises(CrabmapError, match=cause):
        opened(folder, text).cells()


@pytest.mark.parametrize(
    ("name", "trainings"), [("domain-paper", 1620), ("crab-paper", 324), ("s-uodac", 6), ("ablations", None)]
)
def test_the_studies_that_ship_can_be_planned(tmp_path, monkeypatch, name, trainings):
    for seed, dataset in enumerate(("DeepFish", "MBEEC-Low-Vis", "Jellytoring", "S-UODAC")):
        made = shots(8, 2, val_videos=0, name="type" if dataset == "S-UODAC" else "711", seed=seed)
        as_yolo(tmp_path / dataset, made)
    monkeypatch.setenv("DATA", str(tmp_path if name in ("domain-paper", "s-uodac") else tmp_path / "DeepFish"))
    monkeypatch.setenv("PEERS", sys.executable)
    count = len({cell.training_key for cell in open_study(STUDIES / f"{name}.toml", silent).cells()})
    assert count == trainings or (trainings is None and count > 500)

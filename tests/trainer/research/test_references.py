import json
import signal
import subprocess
from contextlib import contextmanager
from functools import partial

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from crabcore.errors import CrabmapError
from crabcore.progress import silent
from edge.media.images import read_image, write_image
from tests.support.cli import command, refused, run
from tests.support.datasets import as_yolo, shots
from trainer.data.dataset import read_dataset
from trainer.research.quality import no_reference
from trainer.research.quality.compared_methods import open_compared_methods
from trainer.research.references.answers import ObserverChoices
from trainer.research.references.candidates import Candidates, CandidateScores
from trainer.research.references.server import make_app
from trainer.research.references.verdict import NO_MAJORITY, REMOVED, by_observers, majority
from trainer.train.data import training_data

TINTS = {"blue": (200, 60, 60), "green": (60, 200, 60), "red": (60, 60, 200)}
SEEN = """id => {
    const context = new OffscreenCanvas(2, 1).getContext("2d");
    context.drawImage(document.getElementById(id), 0, 0);
    return [...context.getImageData(0, 0, 2, 1).data];
}"""


def test_p_score_by_hand():
    scores = CandidateScores(uciqe=[0.6, 0.4], uiqm=[1.0, 3.0])
    assert scores.p_scores(0, 1) == pytest.approx((0.85, 1.15))
    assert scores.better(0, 1) == scores.better(1, 0) == 1
    assert CandidateScores(uciqe=[0.5, 0.5], uiqm=[-3.0, 1.0]).better(0, 1) == 1


@pytest.mark.parametrize(
    ("choices", "outcome"),
    [([0], 0), ([1, 1, 2], 1), ([1, 2], NO_MAJORITY), ([1, 1, None, None], NO_MAJORITY), ([None, None, 1], REMOVED)],
)
def test_the_majority_rule(choices, outcome):
    assert majority(choices) == outcome


@given(st.permutations(range(4)), st.text(min_size=1, max_size=3, alphabet="abc蟹"))
def test_a_steady_taste_finds_its_favourite_and_meets_each_once(tmp_path_factory, taste, observer):
    answers, met, last = ObserverChoices(tmp_path_factory.mktemp("answers") / "a.db", 1, 4), [], None
    while pair := answers.next_pair(observer):
        assert last is None or pair.sides[last[0]] == last[1]
        met += set(pair.sides) - {last and last[1]}
        winner = max(pair.sides, key=taste.index)
        answers.choose(observer, pair, winner, by_score=False)
        last = pair.sides.index(winner), winner
    assert (sorted(met), answers.winners(observer)) == ([0, 1, 2, 3], {0: taste[-1]})


@pytest.fixture
def tinted(tmp_path):
    """Four labelled pictures, and three folders of results whose first two pixels say which they are."""
    data = as_yolo(tmp_path / "data", shots()[::6])
    for number, sample in enumerate(samples := read_dataset(data).for_training()):
        for name, tint in TINTS.items():
            result = read_image(sample.path)
            result[0, :2] = tint, [number] * 3
            write_image(tmp_path / name / f"{sample.path.stem}.png", result)
    assert len(samples) == 4
    for path in data.glob("*/val/*"):
        path.unlink()
    return [
        "references",
        data,
        "--method",
        "none",
        *(part for name in TINTS for part in ("--results", tmp_path / name)),
    ]


@contextmanager
def serving(arguments):
    heeds_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits ignoring it
    with subprocess.Popen(
        command(*arguments, "--port", 0), stdout=subprocess.PIPE, text=True, preexec_fn=heeds_ctrl_c
    ) as server:
        try:
            yield server.stdout.readline().split()[1], server
        finally:
            server.kill()


class Observer:
    """Sees only the pixels on the page."""

    def __init__(self, page, url, name, favourite):
        self.page, self.favourite, self.pictures = page, favourite, []
        page.goto(url)
        page.get_by_label("Your name").fill(name)
        page.keyboard.press("Enter")
        expect(page.locator("#join")).to_be_hidden()

    def seen(self):
        pixels = [self.page.evaluate(SEEN, side) for side in ("left", "right")]
        names = [next((name for name, bgr in TINTS.items() if list(bgr) == each[2::-1]), None) for each in pixels]
        return names, next(each[4] for name, each in zip(names, pixels, strict=True) if name)

    def press(self, key):
        before = self.page.locator("#where").inner_text()
        self.page.keyboard.press(key)
        self.page.wait_for_selector(f"#review:visible, #where:visible:not(:text-is('{before}'))")

    def choose(self, count):
        for _ in range(count):
            names, picture = self.seen()
            self.pictures += [picture] * (picture not in self.pictures)
            wanted = self.favourite[picture]
            self.press("p" if wanted not in names else "ArrowLeft" if names[0] == wanted else "ArrowRight")

    def finish(self, removes):
        for picture in removes:
            self.page.get_by_role("checkbox").nth(self.pictures.index(picture)).check()
        self.page.get_by_role("button", name="Finish").click()
        expect(self.page.locator("#done")).to_be_visible()


def test_three_observers_in_a_browser(tinted, tmp_path, browser):
    out, page, requested, trouble = tmp_path / "pairs", browser.new_page(), [], []
    arguments, tastes = [*tinted, "--out", out], {"Ann": "red", "李明": "green", "<b>": "blue"}
    favourites = {name: ["red", "blue" if name == "Ann" else "green", own, "red"] for name, own in tastes.items()}
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: requested.append(request.url))

    with serving(arguments) as (url, _):
        ann = Observer(page, url, "Ann", favourites["Ann"])
        ann.choose(4)
        shown = ann.seen()
        ann.press("ArrowLeft")
        ann.press("u")
        assert ann.seen() == shown
        page.keyboard.press("z")
        assert page.locator("#right").evaluate("image => getComputedStyle(image).transform").startswith("matrix(3,")
        page.keyboard.press("r")
        expect(page.get_by_role("button", name="Left is better")).to_be_disabled()
        assert page.evaluate(SEEN, "left") == page.evaluate(SEEN, "right")

    with serving(arguments) as (url, server):  # after a kill
        pictures, ann = ann.pictures, Observer(page, url, " ANN ", favourites["Ann"])
        assert (page.locator("#where").inner_text(), ann.seen()) == ("Picture 2 of 4, pair 2 of 3", shown)
        ann.pictures, orders = pictures, [pictures]
        ann.choose(8)
        ann.finish(removes=[3])
        for name, removes in (("李明", [3]), ("<b>", [0])):
            observer = Observer(page, url, name, favourites[name])
            observer.choose(12)
            observer.finish(removes)
            orders.append(observer.pictures)
        Observer(page, url, "a visitor", favourites["Ann"]).choose(1)
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 0
    assert trouble == []
    assert len(set(map(tuple, orders))) > 1
    assert all(each.startswith(("http://127.0.0.1:", "data:")) and "green" not in each for each in requested)

    said = run(*arguments, "--finish")
    assert "2 of 4 pictures, chosen by the majority of 3 observers" in said
    assert "1 more had not finished" in said
    assert json.loads((out / "shares.json").read_text())["shares"] == {"green": 0.5, "red": 0.5, "none": 0, "blue": 0}
    chosen = [line.split(",")[1] for line in (out / "chosen.csv").read_text(encoding="utf-8").splitlines()[1:]]
    assert chosen == ["red", "green", f"({NO_MAJORITY})", f"({REMOVED})"]
    first, second = read_dataset(out / "reference").for_training()
    assert [tuple(read_image(each.path)[0, 0]) for each in (first, second)] == [TINTS["red"], TINTS["green"]]
    assert "move or delete" in refused(*arguments, "--finish")
    assert "other pictures or methods" in refused(*arguments, "--method", "dcp")


def test_the_automatic_choice_says_so_and_keeps_the_boxes(shapes, tmp_path):
    said = run("references", shapes, "--out", tmp_path, "--method", "none", "--method", "auto-contrast", "--auto")
    assert "P_Score alone" in said
    assert "P_Score alone" in json.loads((tmp_path / "shares.json").read_text())["chosen"]
    source = read_dataset(shapes)
    for side in ("raw", "reference"):
        copy = read_dataset(tmp_path / side)
        assert (copy.classes, copy.splits.keys(), copy.problems) == (source.classes, source.splits.keys(), [])
        for own, theirs in zip(copy.samples("train", "val"), source.samples("train", "val"), strict=True):
            assert (own.path.stem, own.domain, list(own.class_ids)) == (
                theirs.path.stem,
                theirs.domain,
                list(theirs.class_ids),
            )
            assert own.xyxy == pytest.approx(theirs.xyxy, abs=1e-4)
    assert training_data([tmp_path / "reference"], silent).classes == source.classes
    assert len(read_dataset(tmp_path).for_training()) == 2 * len(source.for_training())

    raw = read_image(theirs.path)
    options = [raw, cv2.merge([cv2.normalize(each, None, 0, 255, cv2.NORM_MINMAX) for each in cv2.split(raw)])]
    scores = CandidateScores(
        uciqe=list(map(no_reference.uciqe, options)), uiqm=[no_reference.uiqm(each)["uiqm"] for each in options]
    )
    assert cv2.absdiff(read_image(own.path), options[scores.better(0, 1)]).max() <= 1


def test_the_page_takes_nothing_from_elsewhere_and_no_answer_twice(tmp_path):
    write_image(path := tmp_path / "a.png", np.zeros((12, 12, 3), np.uint8))
    candidates = Candidates(tmp_path, [path], open_compared_methods(["none", "log", "clahe"], [], [path]))
    answers = ObserverChoices(tmp_path / "answers.db", 1, 3)
    client, left = make_app(candidates, answers).test_client(), {"observer": "a", "do": "left", "turn": 0}
    assert client.post("/act", json=left, headers={"Host": "pond.example"}).status_code == 400
    assert client.post("/act", data=json.dumps(left), content_type="text/plain").status_code == 415
    assert client.post("/act", json=left | {"observer": " "}).status_code == 400
    assert [client.get(f"/picture/{each}").status_code for each in ("1/raw", "0/chosen", "../answers.db")] == [404] * 3
    assert answers.observers() == {}
    assert [client.post("/act", json=left).json["turn"] for _ in range(2)] == [1, 1]
    assert client.post("/act", json=left | {"do": "finish"}).json["stage"] == "choose"
    with pytest.raises(CrabmapError, match="no observer has finished"):
        by_observers(answers)

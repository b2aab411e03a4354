"""The state of the boat's plan, from the real controller on a clock that is wound on."""

import pytest
import shapely

from crabmap.serve.messages import page_translator
from crabmap.serve.plan_state import PlanPhase
from crabmap.wiring import feeding
from edge.feeding.states import FeedingState
from edge.ipc.status import StartingStatus, StoppedStatus
from tests.crabmap.chinese import english_in
from tests.support.feeder import FeedingBoat, plan_of
from tests.support.round import PageOnBoat, ponds_with_rations, text_of

PLAN = plan_of(0, 100j, kg=[3])


@pytest.fixture
def page(visit, monkeypatch, tmp_path):
    return PageOnBoat(visit, monkeypatch, ponds_with_rations(tmp_path, {"东塘": shapely.box(-10, -10, 30, 110)}, {}))


def shown(page):
    parts = page.client.get("/feed/live").json
    return text_of(parts["plan"] + parts["rest"])


def test_a_stretch_with_no_fix_is_left_to_give_at_the_end(page, monkeypatch, tmp_path):
    with FeedingBoat(tmp_path, monkeypatch, PLAN) as page.feeder:
        boat = page.feeder.go(0, 4)
        assert shown(page).startswith("Waiting to start Start the boat")
        boat.go(1j, 30)
        assert shown(page).startswith("Feeding now.") and "Give the rest" not in shown(page)
        boat.linked = False
        boat.go(1j, 30)
        assert shown(page).startswith("Feeding is paused Waiting for a position.")
        boat.linked = True
        boat.go(1j, 40).go(0, 4)
        text = shown(page)
        assert text.startswith("The route is finished, and feed was missed")
        assert "was missed, as there was no position" in text
        assert f"Give the rest: {3 - boat.control.status().fed_kg:.1f} kg for 东塘" in text
        page.place_m = 200 + 0j
        assert "Give the rest" not in shown(page)


def test_a_refill_and_a_plan_that_is_spent_and_then_lapses(page, monkeypatch, tmp_path):
    plan = plan_of(0, 40j, 60j, 100j, kg=[2, 0, 1], refills=(2,))
    with FeedingBoat(tmp_path, monkeypatch, plan, lapse_h=0.04) as page.feeder:
        boat = page.feeder.go(0, 4)
        assert "Load 1 of 2: put in 2 kg" in shown(page)
        page.place_m = boat.go(1j, 30).go(0, 4).place_m
        assert shown(page).startswith("Feeding is paused Waiting for the boat to move")
        page.place_m = boat.go(1j, 30).go(0, 4).place_m
        assert shown(page).startswith("Waiting for a refill Load 1 of 2 has gone") and "put in 1 kg" in shown(page)
        boat.go(1j, 42).go(0, 4)
        assert shown(page) == "The whole ration has been given. 东塘: 3.0 of 3 kg"
        boat.go(0, 40)
        assert shown(page) == "The plan has lapsed. 东塘: 3.0 of 3 kg"
        assert not page.client.get("/feed/live").json["planned"]


def test_a_dry_run_says_so_and_has_no_rest(page, monkeypatch, tmp_path):
    with FeedingBoat(tmp_path, monkeypatch, PLAN, mode="dry-run") as page.feeder:
        page.feeder.go(0, 4).go(1j, 50).go(0, 4)
        assert "Dry run: no feed is given" in shown(page) and "Give the rest" not in shown(page)
        feeding.drop_current(page.db)
        assert shown(page).startswith("The plan was dropped Dry run")


def test_a_fault_is_named(page, monkeypatch, tmp_path):
    with FeedingBoat(tmp_path, monkeypatch, PLAN) as page.feeder:
        page.feeder.go(0, 4).go(1j, 20).board.speaks = False
        page.feeder.go(1j, 5)
        status = page.status().model_copy(update={"problems": {"feeder": page.feeder.problem()}})
        page.status = lambda: status
        assert shown(page).startswith("Feeding is paused Stopped by a fault. Feeder: It does not answer.")


def test_feeding_that_is_off_is_said_before_any_plan(page):
    status = page.status().model_copy(update={"feeding": None})
    page.status = lambda: status
    assert shown(page).startswith("There is no plan. Feeding is off")


def test_a_plan_before_the_loop_has_it_and_one_that_is_damaged(page):
    feeding.make_current(PLAN, page.db)
    assert shown(page).startswith("Waiting to start")
    page.status = StartingStatus
    assert shown(page).startswith("The boat is starting")
    page.status = StoppedStatus
    assert shown(page).startswith("The boat's program is not running")
    (feeding.FeedingFolder(page.db).path / "current.json").write_text("{")
    assert shown(page).startswith("The boat cannot use the plan") and page.client.get("/feed/live").json["planned"]
    assert page.client.get("/feed").status_code == 200


@pytest.mark.parametrize("fed_kg", [0, 1])
def test_every_state_of_the_feeder_has_chinese_words(page, fed_kg):
    page.client.get("/?lang=zh")
    status = page.status()
    for state in FeedingState:
        changes = {"feeding_id": None if state is FeedingState.NO_PLAN else "1", "state": state.value, "fed_kg": fed_kg}
        now = status.model_copy(update={"feeding": status.feeding.model_copy(update=changes)})
        page.status = lambda now=now: now
        assert english_in(shown(page)) == []
        assert ("请用遥控器启动船" in shown(page)) == (state is FeedingState.AT_REST and not fed_kg)
    assert {f"phase {phase.value}" for phase in PlanPhase} <= set(page_translator("zh").all)

"""The offer of a pond's ration and plan, and the dock."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import shapely

from crabmap.serve import preparer
from crabmap.serve.tonight import ponds_at
from crabmap.wiring import feeding
from crabmap.wiring.record import log_entries
from maps.baiting.plan import Plan
from maps.density.farm_index import read_index
from maps.records import FeedRecord, Gap, GapCause
from maps.store.database import reading
from maps.store.entries import EntryKind, PondEntry, read_record
from maps.store.farm_settings import read_dock
from maps.store.feeding import FeedLog
from tests.crabmap.chinese import english_in
from tests.support.baiting import metres, pond_of
from tests.support.rig import wait_for
from tests.support.round import FIRST_DAY, PageOnBoat, fix_at, ponds_with_rations, text_of
from tests.support.stores import PLANE, START_S, lane, store

ODD = "=二号塘<b>/.."
WATERS_M = {
    "10号塘": shapely.box(0, 0, 30, 40),
    "2号塘": shapely.box(33, 0, 63, 40),
    ODD: shapely.box(0, 60, 30, 100),
}


@pytest.fixture
def boat(visit, monkeypatch, tmp_path):
    boat = PageOnBoat(visit, monkeypatch, ponds_with_rations(tmp_path, WATERS_M, {"10号塘": 6, "2号塘": 4}))
    boat.place_m = 15 + 1j
    return boat


def give(boat, kg, is_dropped=True):
    """Note feed by the current plan in the store and the ledger, as the loop does."""
    current = feeding.current(boat.db)
    place = Plan.from_json(current.plan).places[0]
    time_s = START_S + boat.time_s
    FeedLog(boat.db, current).append([FeedRecord(time_s, time_s + 1, *place, *place, kg, 0, False)])
    draw(boat, kg)
    if is_dropped:
        feeding.drop_current(boat.db)


def draw(boat, kg):
    folder, current = feeding.FeedingFolder(boat.db), feeding.current(boat.db)
    ledger = folder.ledger(current)
    ledger.real.drawn_kg, ledger.since_s = kg, START_S + boat.time_s
    folder.save_ledger(current, ledger)


def log(boat, kind, value, pond="10号塘"):
    log_entries(boat.db, pond, [PondEntry(FIRST_DAY, kind, value)])


@pytest.mark.parametrize(
    ("place_m", "quality", "names"),
    [
        (15 + 20j, "standalone", ["10号塘"]),
        (15 - 6j, "standalone", ["10号塘"]),
        (15 - 9j, "standalone", []),
        (29.8 + 20j, "standalone", ["10号塘"]),
        (31 + 20j, "standalone", ["10号塘", "2号塘"]),
        (31 + 20j, "rtk-fixed", ["10号塘"]),
        (31.5 + 20j, "rtk-fixed", ["10号塘", "2号塘"]),
        (5000 + 0j, "standalone", []),
    ],
)
def test_which_pond_the_boat_lies_in(place_m, quality, names):
    ponds = [pond_of(water_m, name=name) for name, water_m in WATERS_M.items()]
    assert [pond.name for pond in ponds_at(ponds, fix_at(place_m, quality))] == names


def test_with_no_fix_or_no_pond_nothing_is_offered_and_any_can_be_chosen(boat):
    for boat.place_m, words in ((None, "no position yet"), (500 + 0j, "not in any of your ponds")):
        offer = boat.offer()
        assert words in offer.text and not offer.action
    boat.place_m = 15 + 1j
    assert "4 kg for 2号塘 The boat is in 10号塘, not in this pond" in boat.offer(pond="2号塘").text


def test_a_plan_is_kept_until_what_it_rests_on_changes(boat):
    actions = [boat.offer().action]

    def is_new():
        actions.append(boat.offer().action)
        assert actions[-1]
        return actions[-1] != actions[-2]

    place = PLANE.lat_lon(15, 1)
    store(boat.db, [Gap("port", START_S, START_S + 1, GapCause.WEED, *place, *place)])
    log(boat, EntryKind.WATER_C, 22)
    store(boat.db, lane(range(40), east_m=40, start_s=START_S - 7200))
    boat.place_m += 4
    assert not is_new()
    store(boat.db, lane(range(40), east_m=10, start_s=START_S - 3600))
    assert is_new()
    log(boat, EntryKind.RATION_KG, 5)
    assert is_new()
    config = boat.db.parent / "boat.toml"
    config.write_text(config.read_text() + "[baiting]\nspread_width_m = 6\n")
    assert is_new()
    boat.place_m, boat.speed_m_s = 15 + 39j, 1
    assert not is_new()
    boat.speed_m_s = 0
    assert is_new()
    boat.client.post("/feed/dock", data={"pond": "10号塘", "east_m": -15, "north_m": 0})
    assert is_new()
    boat.place_m = 15 + 1j
    assert not is_new()


def test_the_round_is_read_again_when_the_satellites_set_the_clock(boat):
    boat.time_s = -START_S
    assert "How much should it get?" in boat.offer().text
    boat.time_s = 0
    assert "How much" not in boat.client.get("/feed/offer").json["offer"]


def test_no_plan_is_begun_while_the_boat_moves(boat):
    boat.speed_m_s = 1
    offer = boat.offer()
    assert "6 kg for 10号塘" in offer.text and "Stop the boat" in offer.text and not offer.action


def test_no_tab_and_no_stop_waits_for_planning(boat, monkeypatch):
    began, may_end, plan_pond = threading.Event(), threading.Event(), preparer.plan_pond

    def slowly(*args, **options):
        began.set()
        assert may_end.wait(60)
        return plan_pond(*args, **options)

    monkeypatch.setattr(preparer, "plan_pond", slowly)
    try:
        wait_for(lambda: boat.client.get("/feed/offer").json["kind"] == "planning" and began.is_set())
        assert boat.client.post("/feed/stop").status_code == 303
        assert {boat.client.get(path).status_code for path in ("/", "/live", "/feed", "/feed/offer")} == {200}
    finally:
        may_end.set()
    assert boat.offer().action


def test_two_taps_make_one_feeding(boat):
    offer = boat.offer()
    with ThreadPoolExecutor() as pool:
        pages = [*pool.map(boat.use, [offer] * 2), boat.use(offer)]
    assert all("changed" not in page for page in pages)
    assert len(read_index(boat.db).feedings) == 1
    assert boat.offer().kind == "nothing"


@pytest.mark.parametrize("change", ["fed by hand", "next night", "another plan"])
def test_an_offer_that_is_out_of_date_is_not_made_current(boat, change):
    offer = boat.offer()
    if change == "fed by hand":
        log(boat, EntryKind.HAND_FED_KG, 2)
    elif change == "next night":
        boat.time_s = 86_400
    else:
        boat.use(boat.offer(pond="2号塘"))
    before = feeding.current(boat.db)
    assert "The boat has not taken the plan" in boat.use(offer)
    assert feeding.current(boat.db) == before


def test_a_pond_that_has_been_fed_is_offered_nothing_and_can_be_fed_more(boat):
    boat.use(boat.offer())
    give(boat, 5.95, is_dropped=False)
    offer = boat.offer(round=1)
    assert "It has had 5.95 kg today, and needs no more" in offer.text and not offer.action
    assert text_of(offer.round) == (
        "Tonight's round 1 of 3 ponds fed; 4 kg still to give. "
        f"2号塘 To feed 4 kg 10号塘 Fed 5.95 kg {ODD} No ration yet"
    )
    assert boat.client.post("/feed", data={"pond": "10号塘", "ration_kg": ""}).status_code == 422
    draft = boat.client.post("/feed", data={"pond": "10号塘", "ration_kg": 2}).location
    assert "fed a short while ago" in boat.client.post(draft).text
    assert "with 2.0 kg to feed" in boat.client.post(draft, data={"choice": "again"}, follow_redirects=True).text


def test_on_from_an_unfinished_plan_and_back_to_its_pond(boat):
    boat.use(boat.offer())
    give(boat, 2, is_dropped=False)
    boat.place_m = 48 + 1j
    offer = boat.offer()
    assert "The plan for 10号塘 still has 4.0 kg to give. Give that up, and use this plan" in offer.text
    assert "The plan for 10号塘 is given up" in boat.use(offer)
    give(boat, 4)
    boat.place_m = 15 + 1j
    offer = boat.offer(round=1)
    assert "4 kg for 10号塘" in offer.text and "It has had 2 of today's 6 kg" in offer.text
    assert "10号塘 Partly fed 4 kg left" in text_of(offer.round)
    assert "The boat has the plan, with 4.0 kg" in boat.use(offer)


def test_feed_from_just_before_the_day_began_is_asked_about(boat):
    boat.time_s = 7.5 * 3600
    boat.use(boat.offer())
    give(boat, 6)
    boat.time_s += 3600
    offer = boat.offer()
    assert "6 kg for 10号塘" in offer.text
    assert "This pond was fed a short while ago" in boat.use(offer)
    assert len(read_index(boat.db).feedings) == 1


def test_feed_that_has_not_reached_the_store_is_not_offered_again(boat):
    boat.use(boat.offer())
    draw(boat, 6)
    assert not boat.offer().action and not boat.offer(pond="10号塘").action


def test_a_pond_with_no_record_asks_once(boat):
    boat.place_m = 15 + 61j
    offer = boat.offer()
    assert "How much should it get?" in offer.text and ODD in offer.text and "<b>/" not in offer.offer
    assert 'href="/pond?pond=' in offer.offer
    boat.client.post(boat.client.post("/feed", data={"pond": offer.form["pond"], "ration_kg": "3"}).location)
    give(boat, 3)
    boat.time_s = 86_400
    offer = boat.offer()
    assert f"3 kg for {ODD}" in offer.text and offer.action


def test_a_ration_from_the_record_shows_its_arithmetic_and_warnings_in_chinese(boat):
    boat.place_m = 15 + 61j
    figures = {EntryKind.STOCKED: 1000, EntryKind.WEIGHT_G: 100, EntryKind.WATER_C: 22, EntryKind.OXYGEN_MG_L: 3.5}
    for kind, value in figures.items():
        log(boat, kind, value, ODD)
    in_view, _, arithmetic = boat.offer().text.partition("How the ration was worked out")
    assert "3.5 mg/L" in in_view and "100 kg x " in arithmetic
    boat.client.get("/?lang=zh")
    offer = boat.offer(round=1)
    assert english_in(offer.text + text_of(offer.round)) == []


def test_the_farmers_figure_is_kept_only_if_ticked_and_sound(boat):
    for form, status in (({"ration_kg": 7}, 303), ({"ration_kg": 99999, "keep": "on"}, 422)):
        response = boat.client.post("/feed", data={"pond": "10号塘"} | form)
        assert response.status_code == status
        assert "6 kg for 10号塘" in boat.offer().text
    assert 'value="99999"' in response.text and 'name="keep" checked' in response.text
    for _ in range(2):
        boat.client.post("/feed", data={"pond": "10号塘", "ration_kg": 7, "keep": "on"})
    assert "7 kg for 10号塘" in boat.offer().text
    with reading(boat.db) as connection:
        assert [entry.value for entry in read_record(connection, "10号塘")] == [6, 7]


def dock_m(boat, pond="10号塘"):
    with reading(boat.db) as connection:
        dock = read_dock(connection, pond)
    return dock and metres([dock])[0]


def test_the_dock_is_where_the_boat_is_and_is_forgotten(boat):
    boat.client.post("/feed/dock", data={"pond": "10号塘", "by_boat": ""})
    assert dock_m(boat) == pytest.approx([15, 0], abs=0.05)
    boat.place_m = 15 + 39j
    boat.use(boat.offer())
    assert metres(Plan.from_json(feeding.current(boat.db).plan).places[:1])[0] == pytest.approx([15, 7], abs=0.5)
    assert "Forget the dock" in boat.client.get("/feed/dock?pond=10号塘").text
    boat.client.post("/feed/dock", data={"pond": "10号塘", "forget": ""})
    assert dock_m(boat) is None


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ({"east_m": 0, "north_m": 0}, "more than 10 m from the bank"),
        ({"east_m": 900, "north_m": 0}, "more than 10 m from the bank"),
        ({"east_m": "nan", "north_m": 0}, "number"),
        ({}, "Tap the dock on the map first"),
        ({"by_boat": ""}, "No satellites"),
        ({"pond": "nowhere"}, "There is no such pond"),
    ],
)
def test_a_bad_dock_is_refused(boat, form, words):
    boat.place_m = None
    response = boat.client.post("/feed/dock", data={"pond": "10号塘"} | form)
    assert response.status_code == 422 and words in text_of(response.text)
    assert dock_m(boat) is None


def test_a_dock_with_no_route_is_refused(visit, monkeypatch, tmp_path):
    """It is at the end of a ditch that is too narrow for the boat."""
    water_m = shapely.box(0, 0, 40, 40).union(shapely.box(39, 19, 140, 21))
    boat = PageOnBoat(visit, monkeypatch, ponds_with_rations(tmp_path, {"10号塘": water_m}, {}))
    response = boat.client.post("/feed/dock", data={"pond": "10号塘", "east_m": 70, "north_m": 0})
    assert response.status_code == 422 and "No route can be planned" in response.text
    assert dock_m(boat) is None

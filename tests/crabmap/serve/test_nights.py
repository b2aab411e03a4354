"""The Maps tab: the list of trips, and a pond's nights side by side."""

import csv
import io
import re
import shutil
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import shapely

from crabmap import add_pond, read_map
from maps.records import Gap, GapCause
from tests.crabmap.serve.test_screens import POND, links, said
from tests.support.checked import answer, miscounted
from tests.support.farm import DAY_S, geojson, placed_gap
from tests.support.season import season_store
from tests.support.served import fits, phone, served
from tests.support.stores import START_S, lane, store, with_chance


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    """Three small ponds, on the 22 nights up to the first of June. Do not change it."""
    return season_store(tmp_path_factory.mktemp("season") / "crabs.db", 3, 22, mu=(1, 1.2))


@pytest.fixture
def strip(tmp_path):
    add_pond("A", geojson(tmp_path / "a.geojson", shapely.box(-8, 0, 8, 60)), db=tmp_path / "strip.db")
    return tmp_path / "strip.db"


def cards(response):
    return re.findall(r'<a class="night".*?</a>', response.text, re.DOTALL)


def lightness(card):
    return np.mean([sum(bytes.fromhex(each)) for each in re.findall(r'class="shade".*?fill="#(\w+)"', card)])


def test_pages_hold_whole_nights_and_lose_no_trip(season, visit):
    client, link, nights = visit(season), "/maps", []
    while link:
        page = client.get(link)
        nights.append(re.findall(r"Night of (\S+) .*? Trips: (\d+)", said(page)))
        link = next(iter(re.findall(r'id="older" href="(.*?)"', page.text)), None)
    assert [len(each) for each in nights] == [14, 8]
    assert {count for each in nights for _, count in each} == {"3"}
    assert len({day for each in nights for day, _ in each}) == 22
    assert 'id="newer" href="/maps?until=2026-06-01"' in page.text


def test_trips_are_filtered_and_exported_with_their_ponds_and_local_times(season, visit):
    client = visit(season)
    page = client.get("/maps", query_string={"pond": "2号塘", "from": "2026-05-30", "to": "2026-05-31"})
    assert re.findall(r"Trips: 1 (\S+) (\S+ \S+)", said(page)) == [("2号塘", "05-31 21:40"), ("2号塘", "05-30 21:40")]
    rows = csv.DictReader(io.StringIO(client.get(*links(page, "/maps/file")).data.decode("utf-8-sig")))
    assert [(row["pond"], row["survey_day"]) for row in rows] == [("2号塘", "2026-05-30"), ("2号塘", "2026-05-31")]


@pytest.mark.parametrize(
    ("query", "words"),
    [("pond=9", "no such pond"), ("from=2026-06-02&to=2026-06-01", "is after the last"), ("to=x", "year first")],
)
def test_a_refused_filter_keeps_its_form(season, visit, query, words):
    page = visit(season).get(f"/maps?{query}")
    assert (page.status_code, 'id="filter" open' in page.text) == (422, True)
    assert words in said(page).lower().replace("no pond named", "no such pond")


def test_leaving_a_trip_out_comes_back_to_the_same_place(season, visit, tmp_path):
    client = visit(shutil.copy(season, tmp_path))
    page = client.get("/maps", query_string={"pond": "1号塘", "until": "2026-05-11"})
    action, trip = re.search(r'action="(/trip.*?)".*?name="id" value="(.*?)"', page.text, re.DOTALL).groups()
    after = client.post(action.replace("&amp;", "&"), data={"id": trip, "excluded": "yes"}, follow_redirects=True)
    assert re.search(r"Night of 2026-05-18 Trips: 1 1号塘 .*? Left out of maps", said(after))
    assert "Night of 2026-06-01" not in said(after)


def test_a_trip_of_two_nights_is_under_each_with_that_nights_figures(strip, visit):
    store(strip, lane(range(60), 1) + lane(range(60), 2, start_s=START_S + DAY_S))
    (strip.parent / "ration.csv").write_text("not a table")
    assert re.findall(r"(\d+) crabs on", said(visit(strip).get("/maps"))) == ["120", "60"]


def test_a_trip_with_no_position_has_the_farms_time(strip, visit):
    store(strip, [Gap("port", START_S, START_S + 60, GapCause.NO_FIX, None, None, None, None)])
    assert "No position 06-01 21:00" in said(visit(strip).get("/maps"))


def test_nights_share_one_scale_and_a_murky_one_says_why(strip, visit):
    for night, crabs in enumerate((1, 4)):
        store(strip, lane(range(60), crabs, start_s=START_S + night * DAY_S))
    store(strip, [placed_gap(GapCause.MURKY, START_S + 2 * DAY_S, 0, 0, 60)])
    page = visit(strip).get("/nights")
    few, many, murky = cards(page)
    assert lightness(few) > lightness(many) + 100  # each on its own scale, they would be alike
    assert "Main cause: silt or blur" in murky
    assert ('class="shade"' in murky, 'fill="url(#hatch-3)"' in murky) == (False, True)
    assert "Change 2026-06-01 to 2026-06-02 Visible crabs in all Up by" in said(page)


def test_the_change_is_that_of_the_exported_map(db, visit):
    page = visit(db).get("/nights", query_string={"pond": POND})
    change = read_map(db, compare="2026-06-01").change
    assert f"Up by {change.total.estimate:,.0f} " in said(page)
    assert re.findall(r'<path class="(same|more|fewer)"', page.text) == ["same", "more"]
    assert "<b>二" not in page.text


def test_a_checked_night_is_compared_as_it_was_counted(strip, visit):
    for night in (0, 1):
        rows = miscounted(lane(range(60), 4, start_s=START_S + night * DAY_S), np.random.default_rng(0), 0.5, 0)
        store(strip, rows)
    answer(strip)
    page = visit(strip).get("/nights")
    unchecked, checked = cards(page)
    assert re.findall(r"<span>(.*?)</span>", unchecked) == re.findall(r"<span>(.*?)</span>", checked)
    assert lightness(unchecked) == lightness(checked)
    assert f"corrects this to {read_map(strip).mean_per_m2.estimate:.2f}" in checked
    assert "No clear change" in said(page)


def test_nights_that_were_counted_differently_are_named(strip, visit):
    store(strip, lane(range(60)))
    store(strip, [with_chance(row, 0.5) for row in lane(range(60), start_s=START_S + DAY_S)], ("slim", True))
    assert "older crabmap" in said(visit(strip).get("/nights"))


@pytest.mark.parametrize(
    ("query", "status"),
    [("nights=2020-01-01,,&change=2026-06-01&at=1999-01-01", 200), ("nights=x", 422), ("pond=none", 422), ("", 200)],
)
def test_an_odd_link_is_no_error_500(db, strip, visit, query, status):
    assert visit(db).get(f"/nights?{query}").status_code == status
    assert visit(strip).get(f"/nights?{query}").status_code < 500


def test_a_night_far_back_is_chosen_with_two_taps(season, browser, tmp_path):
    with served(season, home=tmp_path) as server, phone(browser, server.url, "zh-CN") as page:
        page.goto(f"{server.url}/nights")
        assert page.locator(".night b").all_inner_texts() == ["2026-05-29", "2026-05-30", "2026-05-31", "2026-06-01"]
        first = page.locator("#strip a").first
        assert first.bounding_box()["x"] < 0
        page.tap("#season", position={"x": 5, "y": 20})
        box = first.bounding_box()
        assert (box["x"] > 0, box["width"] >= 44) == (True, True)
        with page.expect_navigation():
            page.touchscreen.tap(box["x"] + 20, box["y"] + 10)
        assert page.locator(".night b").all_inner_texts() == ["2026-05-11", "2026-05-30", "2026-05-31", "2026-06-01"]
        assert ("2026-05-11 至 2026-06-01" in page.inner_text("#change h2"), fits(page)) == (True, True)
        with page.expect_navigation():
            page.locator(".night").first.tap()
        assert parse_qs(urlsplit(page.url).query) == {"pond": ["3号塘"], "day": ["2026-05-11"]}

"""A farmer's evening, in Chromium at a phone's size, against a simulated boat that runs in real time."""

import csv
import subprocess
import zipfile
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import shapely

from crabmap import read_map
from crabmap.wiring import feeding
from edge.ipc.client import ask_status
from maps.store.answers import read_answers
from maps.store.database import reading
from pondsim.boat import BoatSettings
from pondsim.receiver import Receiver
from pondsim.trip import Scenario, Trip
from pondsim.world import PondSettings
from tests.support.cli import command
from tests.support.rig import PASSWORD, Rig, viewed_m2, wait_for
from tests.support.served import fits, phone, served, viewers

POND = PondSettings(width_m=24, length_m=130, crabs_per_m2=3, clustered_share=0, weed_share=0)


@contextmanager
def boat(folder):
    """Its feeding is a dry run. `rig.moor()` brings it to rest."""
    trip = Trip(Scenario(11, POND, BoatSettings(stops=0), receiver=Receiver(drift_m=0.1, dropouts=0), fps=5))
    under_way, stops_s = trip.boat.at, [np.inf]
    trip.boat.at = lambda t: (
        under_way(t) if t < stops_s[-1] else replace(under_way(stops_s[-1]), velocity_m_s=np.zeros(2))
    )
    with Rig(folder, trip) as rig:
        rig.moor = lambda: stops_s.append(rig.time_s + 1)
        rig.config.write_text(rig.config.read_text() + '[feeder]\nmode = "dry-run"\n')
        with subprocess.Popen(command("run", "--config", rig.config, "--db", rig.db)) as loop:
            try:
                yield rig
            finally:
                loop.kill()


def saved(page, words):
    with page.expect_download() as download:
        page.get_by_role("link", name=words, exact=True).click()
    return download.value.path()


def watch_the_boat(page):
    page.wait_for_selector("#readiness[data-state=ready]")
    first = page.inner_text("#crabs")
    page.wait_for_function("first => document.getElementById('crabs')?.textContent > +first", arg=first)
    page.wait_for_function("() => [...document.images].filter(each => each.naturalWidth === 640).length === 2")
    page.wait_for_selector("#track")
    assert fits(page)


def check_the_count(page):
    """Every sighting but the first is a crab, and one crab was missed in the middle of the first stretch."""
    page.click("#check")

    def reply(button):
        page.click(button)
        page.wait_for_selector("#asked[aria-busy=false], #finding")

    for button in ("#begin", "#unsure", "#previous", "#no"):
        reply(button)
    tapped = False
    while not page.is_visible("#finding"):
        if page.is_visible("#tapped") and not tapped:
            # Towards the picture's left. If a ring is there, that is marked wrong and the next stretch is tried.
            place = page.evaluate("() => new DOMPoint(200, 180).matrixTransform(turned.getScreenCTM()).toJSON()")
            page.touchscreen.tap(place["x"], place["y"])
            tapped = page.inner_text("#tapped") == "Done: 1 missed"
            assert fits(page)
        reply("#yes:visible, #tapped:visible")


def test_the_daily_routine(browser, tmp_path):
    with boat(tmp_path) as rig, served(rig.db, "--config", rig.config) as server:
        with phone(browser, server.url) as page:
            watch_the_boat(page)
            wait_for(lambda: (now := ask_status(rig.db)).crabs_seen >= 4 and now.area_viewed_m2 > 4)
            rig.moor()
            wait_for(lambda: (fix := ask_status(rig.db).fix) and fix.speed_m_s < 0.12)
            rig.camera.close()
            page.wait_for_selector("#readiness[data-state=not_ready] >> text=/Camera port: .* Check its cable/")
            assert PASSWORD not in page.content()

            corners = rig.trip.pond.lat_lon(shapely.get_coordinates(shapely.box(0, 0, *rig.trip.pond.size_m)))
            np.savetxt(boundary := tmp_path / "corners.csv", corners, "%.7f", ",")
            page.click("nav >> text=Ponds")
            page.fill("[name=name]", "二号塘")
            page.check("[value=file]")
            page.set_input_files("[name=boundary]", boundary)
            page.click("#add button")
            page.wait_for_selector("text=Added 二号塘, of 4.7 mu")

            page.click("nav >> text=Maps")
            page.click("text=Map of 二号塘")
            assert page.inner_text("#checked") == "Not checked"
            page.click("#open")
            page.wait_for_selector(".leaflet-container canvas")
            page.go_back()

            check_the_count(page)
            found = read_map(rig.db)
            assert page.inner_text("#checked").startswith(f"Checked on {found.crabs_seen} sightings")
            assert f"About {found.total.estimate:,.0f} " in page.inner_text("#finding")
            with reading(rig.db) as connection:
                verdicts = read_answers(connection).values()
            assert [verdict["crab"] for verdict in verdicts if not verdict.get("crab", True)] == [False]
            (tap,) = [box for verdict in verdicts for box in verdict.get("missed_xyxy", [])]
            assert np.reshape(tap, (2, 2)).mean(axis=0) == pytest.approx([200, 180], abs=3)
            assert "answers/domains.csv" in zipfile.ZipFile(saved(page, "Answers, for training")).namelist()

            page.click("#plan")
            page.fill("#make [name=ration_kg]", "12")
            page.click("#make button")
            with saved(page, "Table").open(encoding="utf-8-sig") as file:
                assert sum(float(row["bait_kg"]) for row in csv.DictReader(file)) == pytest.approx(12, rel=0.005)
            page.click("#use button")
            page.wait_for_selector("#current >> text=12 kg for 二号塘")
            page.click("#language")
            page.click("nav >> text=船")
            page.wait_for_selector("#feeding >> text=二号塘：已投 0.0 公斤，共 12 公斤")
            page.click("#stop button")
            page.wait_for_selector("#feeding >> text=方案已取消")
            assert feeding.current(rig.db) is None

        before = ask_status(rig.db)
        with viewers(server.port, 4):
            server.kill()
            server.wait()
        wait_for(lambda: ask_status(rig.db).uptime_s > before.uptime_s + 1)
        assert ask_status(rig.db).survey_id == before.survey_id


@pytest.mark.long
def test_a_stalled_viewer_holds_up_nobody_and_the_count_goes_on_once_the_page_is_killed(tmp_path):
    """The short form is the end of the daily routine."""
    with boat(tmp_path) as rig, served(rig.db, "--config", rig.config) as server:
        wait_for(lambda: viewed_m2(rig.db))
        with viewers(server.port, 4) as pictures:
            wait_for(lambda: len(pictures) > 40)
            before = ask_status(rig.db)
            server.kill()
        wait_for(lambda: read_map(rig.db).area_viewed_m2 > before.area_viewed_m2 + 5)
        after = ask_status(rig.db)
    assert after.survey_id == before.survey_id
    assert "store" not in after.problems

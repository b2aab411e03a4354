"""Tonight's round in Chromium at a phone's size, against the real loop and the feeder's firmware, in real time."""

import subprocess
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
import shapely

from crabmap.wiring import feeding
from maps.baiting.missions import Mission
from maps.baiting.plan import Plan
from maps.store.database import reading
from maps.store.farm_settings import read_dock
from tests.support.autopilot import Rover, held
from tests.support.baiting import metres
from tests.support.cli import command
from tests.support.feeder import CALIBRATION, nmea
from tests.support.rig import loop_status, wait_for
from tests.support.round import ponds_with_rations
from tests.support.served import fits, phone, served
from tests.support.stores import START_S
from tests.support.wire import Firmware, Navigator, Wire, settings_file

WATERS_M = {"2号塘": shapely.box(0, 0, 14, 24), "10号塘": shapely.box(17, 0, 31, 24)}
SMALL_AND_QUICK = "[baiting]\nhopper_kg = 0.6\nspeed_m_s = 2.5\nturn_radius_m = 1\nbank_margin_m = 2\n"


class Helmsman(Wire):
    """A receiver on a boat that is driven by hand along a plan's route, or carried."""

    def __init__(self, path, place_m):
        self.place_m, self.has_fix = place_m, True
        self.later_s = 86_400 * max((time.time() - START_S) // 86_400 + 1, 0)
        """It is an evening ahead of this computer's clock, as a Jetson's is behind."""
        self._plan, self.along_m, self._until_m = None, 0.0, 0.0
        self._zero_s = self._fixed_s = time.monotonic()
        super().__init__(path)

    def drive(self, plan, until_m):
        self._route_m = metres(plan.places) @ [1, 1j]
        self._marks_m, self._plan, self._until_m = plan.along_m, plan, until_m

    def stop(self):
        self._until_m = self.along_m

    def turn(self, data):
        now_s = time.monotonic()
        if (step_s := now_s - self._fixed_s) < 0.2:
            return b""
        self._fixed_s, velocity_m_s = now_s, 0j
        if self.along_m < self._until_m:
            leg = min(np.searchsorted(self._marks_m, self.along_m, "right"), len(self._plan.legs)) - 1
            speed_m_s = self._plan.legs[leg].speed_m_s
            self.along_m = min(self.along_m + speed_m_s * step_s, self._until_m)
            behind_m, self.place_m = np.interp([self.along_m - 0.1, self.along_m], self._marks_m, self._route_m)
            velocity_m_s = speed_m_s * np.exp(1j * np.angle(self.place_m - behind_m))
        return nmea(now_s - self._zero_s + self.later_s, self.place_m, velocity_m_s) if self.has_fix else b""


@contextmanager
def running(db, config):
    with subprocess.Popen(command("run", "--config", config, "--db", db)) as loop:
        try:
            wait_for(lambda: (status := loop_status(db)) and status.fix)
            yield loop
        finally:
            loop.kill()


def count_taps(page):
    """The list to which each touch of the screen is added, on this page and on those that follow."""
    taps = []
    page.expose_function("noteTap", lambda: taps.append(1))
    script = "addEventListener('touchstart', () => noteTap(), true)"
    page.add_init_script(script)
    page.evaluate(script)
    return taps


def shows(page, phase, *words):
    from playwright.sync_api import expect  # the boat's tests run without it

    box = page.locator("#feeding")
    expect(box).to_have_attribute("data-phase", phase, timeout=60_000)
    for text in words:
        expect(box).to_contain_text(text, timeout=60_000)
    assert "Start the boat" not in box.inner_text() or phase == "waiting"
    assert fits(page)


def current_plan(db):
    return Plan.from_json(feeding.current(db).plan)


def test_the_taps_from_opening_the_page_to_a_current_plan(browser, tmp_path, figure):
    """The boat has an autopilot, so preflight checks its way to the start. It lies at the north bank, far from the
    planner's own dock."""
    waters_m = {
        "2号塘": shapely.box(0, 0, 40, 60).difference(shapely.box(5, 25, 30, 35)),
        "10号塘": shapely.box(43, 0, 80, 60),
    }
    db = ponds_with_rations(tmp_path, waters_m, {"2号塘": 6})
    with closing(Navigator(tmp_path / "gps", rover := Rover())) as boat:
        boat.place_m = 12 + 59j
        config = settings_file(tmp_path, boat)
        with running(db, config), served(db, "--config", config) as server, phone(browser, server.url) as page:
            taps = count_taps(page)
            page.wait_for_selector("#offer >> text=6 kg for 2号塘")
            seen = page.get_attribute("#use-offer", "formaction")
            assert page.locator("#readiness").bounding_box()["y"] < page.locator("#use-offer").bounding_box()["y"]
            assert page.locator("#use-offer").bounding_box()["y"] < 500  # with no scrolling
            page.tap("#use-offer")
            page.wait_for_selector("text=The boat has the plan, with 6.0 kg to feed")
            plan = current_plan(db)
            assert (seen, plan.pond_name, plan.ration_kg) == (f"/plan/{plan.id}", "2号塘", 6)
            assert len(rover.mission) == len(held(Mission(plan).items))
            assert abs(metres(plan.places[:1])[0] @ [1, 1j] - boat.place_m) < 10
            shows(page, "off", "Feeding is off")
            counts = [len(taps)]

            # The next pond has no record, so it asks for a figure.
            page.goto(server.url)
            boat.place_m = 60 + 1j
            page.wait_for_selector("#offer >> text=How much should it get?")
            taps.clear()
            page.tap("#offer [name=ration_kg]")
            page.keyboard.type("5")
            page.wait_for_timeout(1200)  # a redrawing would lose it
            feeding.drop_current(db)
            page.tap("#offer button")
            page.tap("#use button")
            page.wait_for_selector("#current >> text=5 kg for 10号塘")
            counts.append(len(taps))

            # On the dyke, it asks which pond is meant.
            page.goto(server.url)
            boat.place_m = 41.4 + 10j
            page.wait_for_selector("#offer >> text=Which one is it to feed?")
            taps.clear()
            page.tap("#offer >> text=2号塘")
            page.wait_for_selector("#offer >> text=The plan for 10号塘 still has 5.0 kg to give")
            page.tap("#use-offer")
            page.wait_for_selector("#current >> text=6 kg for 2号塘")
            counts.append(len(taps))
    figure(f"taps to a current plan: {counts[0]} in a pond, {counts[1]} with no ration yet, {counts[2]} on a dyke")
    assert counts == [1, 3, 2]


@pytest.mark.long
def test_the_feed_tab_follows_a_feeding_and_the_boat_to_the_next_pond(browser, tmp_path):
    """The short form is test_plan_state.py."""
    db = ponds_with_rations(tmp_path, WATERS_M, {"2号塘": 1, "10号塘": 0.5})
    with closing(Helmsman(tmp_path / "gps", 7 + 1j)) as boat, closing(Firmware(tmp_path / "feeder")) as board:
        config = settings_file(tmp_path, boat, mode="on", source=str(board.path), calibration=CALIBRATION)
        config.write_text(config.read_text() + SMALL_AND_QUICK)
        with running(db, config) as loop, served(db, "--config", config) as server, phone(browser, server.url) as page:
            page.click("nav >> text=Feed")
            shows(page, "none")
            page.tap("#use-offer")
            shows(page, "waiting", "Start the boat", "Load 1 of 2")
            plan = current_plan(db)
            page.wait_for_timeout(1500)  # it must have been at rest with the plan

            boat.drive(plan, plan.along_m[plan.refills[0]])
            shows(page, "feeding")
            wait_for(lambda: loop_status(db).feeding.fed_kg > 0.1)
            boat.stop()
            shows(page, "paused", "Waiting for the boat to move", "kg is left")
            boat.has_fix = False
            shows(page, "paused", "Waiting for a position")
            boat.has_fix = True
            page.tap("#stop button")
            shows(page, "dropped")
            assert not page.is_visible("#stop") and not page.is_visible("#use-offer")
            page.tap("#rest button")
            shows(page, "waiting", "Start the boat")
            page.wait_for_timeout(1500)
            page.evaluate("window.isNotReloaded = true")

            boat.drive(plan, plan.along_m[plan.refills[0]])
            shows(page, "refill", "Load 1 of 2 has gone", f"put in {plan.loads_kg[1]:.2g} kg")
            boat.drive(plan, plan.along_m[-1])
            shows(page, "spent", " of 1 kg")
            page.wait_for_selector("#offer >> text=needs no more")
            assert not page.is_visible("#use-offer") and not page.is_visible("#rest button")
            assert page.locator("#round [data-stage]").all_inner_texts()[1].split()[:3] == ["10号塘", "To", "feed"]

            wait_for(lambda: boat.along_m == plan.along_m[-1])
            boat.place_m = 24 + 1j
            page.wait_for_selector("#offer >> text=0.5 kg for 10号塘")
            page.wait_for_selector("#use-offer >> text=Use this plan")
            assert page.evaluate("window.isNotReloaded")
            assert (page.input_value("#make select"), page.input_value("#make [name=ration_kg]")) == ("10号塘", "0.5")
            page.tap("#use-offer")
            shows(page, "waiting", "10号塘: 0.0 of 0.5 kg")
            boat.later_s += 6.5 * 3600
            shows(page, "lapsed")
            page.tap("#use-offer")
            shows(page, "waiting")
            loop.kill()
            shows(page, "stopped", "not running")


def test_a_dock_is_tapped_and_a_ration_typed_over_on_a_laptop(browser, tmp_path):
    waters_m = {"2号塘": shapely.box(0, 0, 40, 60), "10号塘": shapely.box(43, 0, 80, 60)}
    db = ponds_with_rations(tmp_path, waters_m, {"2号塘": 6, "10号塘": 4})
    with served(db) as server, phone(browser, f"{server.url}") as page:
        page.click("nav >> text=Feed")
        page.select_option("#make select", "10号塘")
        page.wait_for_selector("#offer >> text=4 kg for 10号塘")
        assert page.input_value("#make [name=ration_kg]") == "4"
        page.tap("text=Choose the dock")
        water = page.locator("#water").bounding_box()
        page.touchscreen.tap(water["x"] + water["width"] + 10, water["y"] + water["height"] / 4)
        assert fits(page)
        page.tap("#keep-dock")
        page.wait_for_selector("text=The dock of 10号塘 is remembered")
        with reading(db) as connection:
            assert metres([read_dock(connection, "10号塘")])[0] == pytest.approx([80, 45], abs=1)

        page.fill("#make [name=ration_kg]", "7")
        page.check("[name=keep]")
        page.wait_for_timeout(1200)
        page.tap("#make button")
        assert "7 kg for 10号塘" in page.inner_text("#finding")
        with page.expect_download() as download:
            page.get_by_role("link", name="JSON", exact=True).click()
        start_m = metres(Plan.from_json(download.value.path().read_bytes()).places[:1])[0]
        assert start_m == pytest.approx([73, 45], abs=1.5)
        page.click("nav >> text=Feed")
        page.wait_for_selector("#round >> text=13 kg still to give")

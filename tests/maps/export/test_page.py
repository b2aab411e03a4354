"""`map.html` in Chromium."""

import io

import pytest
from PIL import Image

from crabmap import export, read_map
from maps.export.palette import COLOURS
from maps.records import Gap, GapCause
from tests.support.farm import small_farm
from tests.support.stores import PLANE, START_S, store

NAME = "<script>二号塘a'b</script>"
PHONE = {"viewport": {"width": 360, "height": 780}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 900}}


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    export(found := read_map(small_farm(folder, [NAME]), compare="2026-06-01"), folder / "map.html")
    return found, (folder / "map.html").as_uri()


@pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])
@pytest.mark.parametrize(
    ("locale", "words"),
    [
        ("en-GB", ["visible crabs", "Not surveyed", "Weed", "Clearly more"]),
        ("zh-CN", ["可见螃蟹", "未调查", "水草", "明显增多"]),
    ],
)
def test_layers_pop_ups_and_zoom(browser, mapped, screen, locale, words):
    (found, url), page, complaints, requests = mapped, browser.new_page(locale=locale, **screen), [], []
    for event in ("console", "pageerror"):
        page.on(event, lambda message: complaints.append(message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)

    def on_screen(east_m, north_m):
        place = found.plane.east_north_m(*PLANE.lat_lon(east_m, north_m))[::-1]
        point, box = (
            page.evaluate("place => map.latLngToContainerPoint(place)", list(place)),
            page.locator("#map").bounding_box(),
        )
        return box["x"] + point["x"], box["y"] + point["y"]

    def colour(*place_m):
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        x, y = on_screen(*place_m)
        picture = Image.open(io.BytesIO(page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})))
        return "#" + bytes(picture.getpixel((0, 0))[:3]).hex()

    def close_pop_up():
        page.evaluate("void map.closePopup()")
        page.wait_for_selector(".leaflet-popup", state="detached")

    def tapped(*place_m):
        close_pop_up()
        (page.touchscreen.tap if screen is PHONE else page.mouse.click)(*on_screen(*place_m))
        text = page.inner_text(".leaflet-popup-content")
        page.wait_for_function("() => !map._panAnim?._inProgress")
        return text

    assert words[0] in page.inner_text("h1")
    assert NAME in page.inner_text("h1")
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["viewport"]["width"]
    (west_px, south_px), (east_px, north_px) = on_screen(0, 0), on_screen(60, 70)
    assert (south_px - north_px) / (east_px - west_px) == pytest.approx(70 / 60, rel=0.02)
    bar = page.locator(".leaflet-control-scale-line")
    assert bar.bounding_box()["width"] / float(bar.inner_text().split()[0]) == pytest.approx(
        (east_px - west_px) / 60, rel=0.06
    )

    assert colour(11.2, 51.2) < colour(11.2, 11.2)  # darker
    page.check("[value=certainty]")
    assert colour(11.2, 51.2) in (COLOURS["good"], COLOURS["fair"])
    page.check("[value=change]")
    assert [colour(11.2, 51.2), colour(21.2, 11.2)] == [COLOURS["more"], COLOURS["same"]]
    page.check("[value=gaps]")
    assert colour(30, 25) == COLOURS["gaps"]
    assert words[3] in page.inner_text("#legend")

    assert words[2] in tapped(30, 25)
    assert words[1] in tapped(56, 31)
    assert words[3] in tapped(13.7, 51.2)
    page.check("[value=sightings]")
    tapped(20, 12.5)
    page.wait_for_function("() => document.querySelector('.leaflet-popup img').naturalWidth === 40")

    close_pop_up()
    zoom, (x, y) = page.evaluate("map.getZoom()"), on_screen(30, 35)
    if screen is PHONE:
        touch = page.context.new_cdp_session(page)
        for kind, apart_px in (("touchStart", 20), ("touchMove", 40), ("touchMove", 70), ("touchEnd", 0)):
            fingers = [{"x": x + side * apart_px, "y": y, "id": side + 1} for side in (-1, 1) if apart_px]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    else:
        page.click(".leaflet-control-zoom-in")
    page.wait_for_function("zoom => map.getZoom() > zoom + 0.5", arg=zoom)

    page.click("#language")
    assert words[0] not in page.inner_text("h1")
    assert (complaints, [each for each in requests if not each.startswith("data:")]) == ([], [url])
    page.close()


def test_a_preview_that_runs_no_script_still_shows_the_map(browser, mapped):
    page = browser.new_page(java_script_enabled=False, **PHONE)
    page.goto(mapped[1])
    assert page.locator("#still > path").count() > 5
    assert page.is_visible("#ramp")
    assert not page.is_visible("#layers")


def test_nothing_seen_is_never_shown_as_no_crabs(browser, tmp_path):
    store(tmp_path / "crabs.db", [Gap("port", START_S, START_S + 4, GapCause.STUCK_CAMERA)])
    export(read_map(tmp_path / "crabs.db"), tmp_path / "map.html")
    page = browser.new_page()
    page.goto((tmp_path / "map.html").as_uri())
    assert "does not mean that there are no crabs" in page.inner_text("body")
    assert "Stuck camera" in page.inner_text("#lost")

"""How well the bottom was seen, which model counted it, and why a night gave no map: in every format."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image

import crabmap
from crabcore.errors import CrabmapError
from crabcore.translation import LANGUAGES
from crabmap import export, export_plan, read_map
from maps.baiting.plan import read_plan
from maps.export.map.messages import map_translator
from maps.export.palette import COLOURS
from maps.records import GapCause
from maps.store.merge import merge
from tests.maps.export.test_export import VECTORS, layer, pdf_text, table
from tests.support.cli import run
from tests.support.farm import DAY_S, cell_of, murky_farm, placed_gap
from tests.support.stores import PLANE, START_S, lane, store, with_chance

MODEL = "=<b>mine.onnx"
LABEL = f"{MODEL} (00000000)"
PLACES_M = [(7, 31), (17, 31), (27, 11), (27, 51), (37, 31)]
SHARES = pytest.approx([0.9, 0.5, 0.25, 0, np.nan], nan_ok=True)
PLACES = [PLANE.lat_lon(*place_m) for place_m in PLACES_M]


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    return murky_farm(tmp_path_factory.mktemp("farm"), (MODEL, False))


@pytest.fixture(scope="module")
def found(farm):
    return read_map(farm, 5)


def has_colours(picture, *words):
    colours = {"#" + bytes(rgb).hex() for _, rgb in picture.convert("RGB").getcolors(2**24)}
    return {COLOURS[word] for word in words} <= colours


def test_a_gap_counts_as_unseen_bottom_of_the_strips_width(farm, found, tmp_path):
    assert found.cells.seen_share[cell_of(found, PLACES)] == SHARES
    assert found.area_passed_m2 == pytest.approx(180 + 30 * 180 / 150, rel=0.01)
    assert (found.area_searched_m2, found.area_viewed_m2) == pytest.approx((150, 99))
    merge([farm], tmp_path / "merged.db")
    assert read_map(tmp_path / "merged.db", 5).summary() == found.summary()


@pytest.mark.parametrize("model", [("slim", True), (None, None)], ids=["new", "old"])
def test_with_no_pond_and_no_effort_only_a_new_surveys_gaps_say_what_was_passed(tmp_path, model):
    causes = GapCause.WEED, GapCause.NO_FRAMES, GapCause.CARRIED
    store(db := tmp_path / "db", [placed_gap(each, START_S + 20 * i, 0, 0, 20) for i, each in enumerate(causes)], model)
    found = read_map(db)
    assert (found.seen_share, round(found.area_passed_m2)) == ((0, 20) if model[0] else (None, 0))
    assert not found.cells.surveyed.any()


def test_an_old_survey_is_unknown_and_is_named_beside_a_new_one(tmp_path):
    store(db := tmp_path / "crabs.db", [*lane(range(20)), placed_gap(GapCause.MURKY, START_S + 20, 0, 20, 30)])
    said = run("export", "--db", db, "--out", tmp_path / "map.csv")
    assert "was seen: Not recorded" in said
    assert "Counted by: SHA-256 00000000\n" in said
    assert {row["seen_share"] for row in table(tmp_path / "map.csv")} == {""}
    store(db, [with_chance(row, 0.5) for row in lane(range(20), start_s=START_S + 100)], ("slim", True))
    assert read_map(db).seen_share == 0.5
    export(read_map(db), tmp_path / "map.html")
    export(read_map(db), tmp_path / "crabs.csv", sightings=True)
    for words in ("slim (00000000), the starter model + SHA-256 00000000", "counted by an older crabmap"):
        assert words in (tmp_path / "map.html").read_text(encoding="utf-8")
    rows = {(row["seen_share"], row["model"], row["starter"]) for row in table(tmp_path / "crabs.csv")}
    assert rows == {("", "SHA-256 00000000", "0"), ("0.5", "slim (00000000)", "1")}


def test_the_tables_and_the_raster(found, tmp_path):
    for suffix in VECTORS:
        export(found, path := tmp_path / f"map{suffix}", language="zh")
        _, shapes, columns = layer(path)
        cells = [shapely.contains_xy(shapes, lon, lat).argmax() for lat, lon in PLACES]
        assert columns["seen_share"][cells] == SHARES
        assert (set(columns["model"]), set(columns["starter"])) == ({LABEL}, {0})
    assert "非入门模型" in json.loads((tmp_path / "map.geojson").read_bytes())["description"]
    assert "&lt;b&gt;mine" in ElementTree.parse(tmp_path / "map.kml").findtext("{*}Document/{*}description")
    for suffix in (".csv", ".json", ".tif"):
        export(found, tmp_path / f"map{suffix}")
    first = table(tmp_path / "map.csv")[0]
    assert list(first)[10:] == ["checked", "pond", "searched_m2", "passed_m2", "seen_share", "model", "starter"]
    assert first["model"] == f"'{LABEL}"
    summary = json.loads((tmp_path / "map.json").read_bytes())
    assert summary["models"] == [{"sha256": "0" * 64, "name": MODEL, "is_starter": False}]
    assert summary["seen_share"] == pytest.approx(99 / 216, abs=0.005)
    with rasterio.open(tmp_path / "map.tif") as raster:
        assert f"{LABEL}, not a starter" in raster.tags()["DESCRIPTION"]
        band = raster.read(raster.descriptions.index("seen_share") + 1, masked=True).filled(np.nan)
        assert [band[raster.index(*found.plane.east_north_m(*place))] for place in PLACES] == SHARES


def test_the_pictures(found, tmp_path):
    export(found, tmp_path / "map.pdf")
    assert f"Counted by: {LABEL}, not a starter" in pdf_text(tmp_path / "map.pdf")
    assert "Hardly: under 10%" in pdf_text(tmp_path / "map.pdf")


def test_a_models_name_that_no_font_has_still_gives_a_picture(tmp_path):
    store(db := tmp_path / "db", [with_chance(row, 0.5) for row in lane(range(20))], ("\U00013000\n.onnx", False))
    export(read_map(db), tmp_path / "map.png")
    with Image.open(tmp_path / "map.png") as picture:
        assert "\U00013000?.onnx" in picture.text["Title"]
        assert has_colours(picture, "seen_partly")


def test_the_layer_in_a_browser(browser, found, tmp_path):
    export(found, tmp_path / "map.html")
    page = browser.new_page(viewport={"width": 360, "height": 780})
    page.goto((tmp_path / "map.html").as_uri())
    page.check("[value=visibility]")
    fills = page.evaluate("cells.map(cell => cell.polygon.options.fillColor)")
    expected = [*(COLOURS[f"seen_{word}"] for word in ("well", "partly", "poorly", "hardly")), None]
    assert [fills[cell] for cell in cell_of(found, PLACES)] == expected
    assert "Unknown" in page.inner_text("#legend")
    assert "Not surveyed" not in page.inner_text("#legend")
    assert LABEL in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.close()


def test_a_plan_carries_both(farm, found, tmp_path):
    plan = crabmap.plan(farm, "A", 3, accept_stale=True)
    paths = {suffix: tmp_path / f"plan.{suffix}" for suffix in ("json", "csv", "geojson", "plan", "html", "pdf")}
    export_plan(plan, *paths.values())
    whole = {suffix: json.loads(paths[suffix].read_bytes()) for suffix in ("json", "geojson", "plan")}
    assert (whole["json"]["version"], read_plan(paths["json"])) == (2, plan)
    for summary in (whole["json"], whole["geojson"]["summary"], whole["plan"]["crabmap"]):
        assert summary["models"] == found.summary()["models"]
        assert summary["seen_share"] == pytest.approx(found.seen_share, abs=0.001)
    rows = table(paths["csv"])
    assert {row["model"] for row in rows} == {f"'{LABEL}"}
    west = [row for row in rows if PLANE.east_north_m(float(row["end_lat"]), float(row["end_lon"]))[0] < 6]
    assert {row["seen_share"] for row in west} == {"0.9", ""}
    assert "0.0" in {row["seen_share"] for row in rows}
    page = paths["html"].read_text(encoding="utf-8")
    assert ("<b>mine" in page, "&lt;b&gt;mine.onnx (00000000)，非入门模型" in page) == (False, True)
    assert '<path class="seen_hardly"' in page
    assert all(words in pdf_text(paths["pdf"]) for words in (LABEL, "Hardly: under 10%"))


def test_a_night_with_too_little_says_why(farm, tmp_path):
    db, start_s = shutil.copy(farm, tmp_path), START_S + DAY_S
    gaps = [placed_gap(GapCause.WEED, start_s, 7, 0, 10), placed_gap(GapCause.MURKY, start_s + 10, 7, 10, 60)]
    store(db, gaps, ("slim", True))
    why = "Main cause: silt or blur. Lower the camera"
    said = run("export", "--db", db, "--out", tmp_path / "map.json")
    assert (why in said, "slim (00000000), the starter model" in said) == (True, True)
    assert json.loads((tmp_path / "map.json").read_bytes())["unmapped_cause"] == "silt or blur"
    said = run("plan", "--db", db, "--ration-kg", 3, "--accept-stale", "--out", tmp_path / "plan.json")
    assert f"Too little bottom was seen on 2026-06-02 for a map. {why}" in said
    assert "by the map of 2026-06-01" in said
    (config := tmp_path / "strict.toml").write_text("[baiting]\nmax_map_age_days = 7\n")
    for options in ({"first_day": "2026-06-02"}, {"config": config}):
        with pytest.raises(CrabmapError, match=why):
            crabmap.plan(db, "A", 3, **options)

    store(db, lane([5], east_m=7, start_s=start_s + DAY_S, area_m2=0.3))
    assert read_map(db).unmapped_cause == "trip too short"


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_cause_has_a_remedy(language):
    assert {f"remedy {cause.value}" for cause in GapCause} <= set(map_translator(language).all)

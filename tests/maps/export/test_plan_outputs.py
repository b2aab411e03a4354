"""The commands, and each thing that they write."""

import csv
import json
import re
import shlex
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

from crabcore.errors import CrabmapError
from crabmap.cli import app
from crabmap.wiring.baiting import export_plan
from maps.baiting.plan import read_plan
from maps.baiting.settings import BaitingSettings
from maps.export.plan.drawing import PlanDrawing
from maps.export.plan.report import PlanReport
from maps.store.database import writing
from maps.store.feeding import Feeding, FeedLog, FeedRecord, add_feeding
from tests.support.baiting import carry_out
from tests.support.paths import ROOT
from tests.support.stores import PLANE, START_S

MANUAL = (ROOT / "docs/baiting.md").read_text(encoding="utf-8")


def crabmap(*args):
    return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False).output


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def first_half(plan, dry_run=False):
    voyage, doses, kg = carry_out(plan, drift_m=0)
    places = np.transpose(PLANE.lat_lon(*voyage.reported_m.T)).tolist()
    steps = np.flatnonzero(kg[: len(kg) // 2]).tolist()
    return [
        FeedRecord(START_S + i, START_S + i + 1, *places[i], *places[i + 1], kg[i], doses[i].leg, dry_run)
        for i in steps
    ]


def test_one_plan_in_several_formats(farm, farm_map, tmp_path):
    (config := tmp_path / "laptop.toml").write_text("[baiting]\nhopper_kg = 4\n")
    outs = [part for name in ("p.CSV", "p.geojson", "p.json") for part in ("--out", tmp_path / name)]
    said = crabmap("plan", "--db", farm, "--ration-kg", 6, "--accept-stale", "--config", config, *outs)
    assert "2 loads" in said
    assert "stale" in said
    rows, plan = table(tmp_path / "p.CSV"), read_plan(tmp_path / "p.json")
    assert len(rows) == len(plan.legs)
    assert [sum(float(row[name]) for row in rows) for name in ("bait_kg", "fill_kg")] == pytest.approx([6, 6], abs=1e-3)
    assert {(row["kind"], float(row["bait_kg"]) > 0) for row in rows} == {("feed", True), ("transit", False)}
    assert rows[0]["pond"] == "'" + farm_map.pond.name
    assert all(f"`{name}`" in MANUAL for name in rows[0])

    meta, _, shapes, columns = pytest.importorskip("pyogrio.raw").read(tmp_path / "p.geojson")
    assert (meta["geometry_type"], len(shapes)) == ("LineString", len(rows))
    assert columns[list(meta["fields"]).index("bait_kg")].sum() == pytest.approx(6)
    assert json.loads((tmp_path / "p.geojson").read_bytes())["summary"]["plan"] == plan.id


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ("--date 2026-05-01", "no map of .* for those days"),
        ("--pond West", "no pond named West"),
        ("--out p.docx", "end the name with one of"),
        ("--lang fr", "en or zh"),
        ("--dock north", "a latitude and a longitude"),
        ("--even --date 2026-06-01", "takes no survey day"),
    ],
)
def test_a_refusal_writes_nothing(farm, tmp_path, monkeypatch, options, why):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(CrabmapError, match=why):
        crabmap("plan", "--db", farm, "--ration-kg", 6, "--out", "p.csv", *options.split())
    assert not list(tmp_path.iterdir())


def test_if_one_file_cannot_be_made_none_is(even_plan, tmp_path):
    plan = even_plan.model_copy(update={"settings": BaitingSettings(max_mission_items=10)})
    with pytest.raises(CrabmapError, match="autopilot holds 10"):
        export_plan(plan, tmp_path / "p.csv", tmp_path / "p.waypoints")
    assert not list(tmp_path.iterdir())


def test_the_drawing_shows_the_feed_where_it_falls(even_plan):
    planned, commanded = PlanDrawing(PlanReport(even_plan, first_half(even_plan))).panels
    assert np.quantile(planned.g_per_m2, [0.1, 0.9]) == pytest.approx(4000 / (48 * 40), rel=0.1)
    assert commanded.fed_m.area == pytest.approx(0.62 * planned.fed_m.area, rel=0.15)
    assert np.median(commanded.g_per_m2[:8]) == pytest.approx(4000 / (48 * 40), rel=0.15)  # the lap comes first
    assert commanded.g_per_m2[40, 48] == 0


def test_what_was_commanded_is_shown_beside_its_plan(even_plan, farm, tmp_path):
    db, out = shutil.copy(farm, tmp_path), ("--out", tmp_path / "fed.csv")
    with pytest.raises(CrabmapError, match="no feeding"):
        crabmap("fed", "--db", db, *out)
    dry, real, unused = (Feeding(f"{number}abc", number, "boat", "A", 4, even_plan.to_json()) for number in range(3))
    rehearsed, rows = first_half(even_plan, dry_run=True), first_half(even_plan)
    FeedLog(db, dry).append(rehearsed)
    FeedLog(db, real).append(rehearsed + rows)
    with writing(db) as connection:
        add_feeding(connection, unused)
    total_kg = sum(row.kg for row in rows)
    assert f"{total_kg:.2f} of the 4 kg" in crabmap("fed", "--db", db, *out, "--out", tmp_path / "fed.png")
    assert sum(float(row["fed_kg"]) for row in table(tmp_path / "fed.csv")) == pytest.approx(total_kg, abs=1e-4)
    assert (tmp_path / "fed.png").read_bytes().startswith(b"\x89PNG")
    assert "A dry run" in crabmap("fed", "--db", db, *out, "--feeding", "0A")
    assert "0 of the 4 kg" in crabmap("fed", "--db", db, "--out", tmp_path / "fed.html", "--feeding", "2")


def test_the_page_on_a_chinese_phone(browser, heavy_plan, tmp_path):
    export_plan(heavy_plan, tmp_path / "plan.html", fed=[])
    with browser.new_context(locale="zh-CN", viewport={"width": 360, "height": 740}) as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or complaints.append(request.url))
        page.goto((tmp_path / "plan.html").as_uri())
        assert page.inner_text("h1").startswith(f"{heavy_plan.pond_name}计划投饵 30 公斤")
        assert page.locator("#planned .feeding").bounding_box()["width"] > 250
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.click("#language")
        assert "Planned and not commanded\t30 kg" in page.inner_text("body")
        assert complaints == []


def test_the_manuals_commands_and_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"^crabmap ration .*table.*", (ROOT / "docs/ration.md").read_text(encoding="utf-8"), re.M)
    said = "".join(crabmap(*shlex.split(line, comments=True)[1:]) for line in lines)
    assert "72.0 kg a day" in said
    with pytest.raises(CrabmapError, match="may hold your edits"):
        crabmap("ration", "--write-table", "ration.csv")
    for name, field in BaitingSettings.model_fields.items():
        assert f"| `{name}` | {'' if field.default is None else f'{field.default} '}|" in MANUAL

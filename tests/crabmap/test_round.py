"""Plans whose ration comes from the record, for one pond and for all."""

import json
import re
import shutil
import subprocess
import sys
import time

import pytest
import shapely
from typer.testing import CliRunner

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabmap.cli import app
from crabmap.wiring import round as round_module
from crabmap.wiring.baiting import export_plan, plan
from crabmap.wiring.round import plan_all
from maps.baiting.plan import read_plan
from maps.density.days import farm_day
from maps.export.plan import SUFFIXES
from maps.farm.ration import suggest_ration
from maps.store.database import writing
from maps.store.entries import EntryKind, PondEntry, add_entry
from maps.store.ponds import add_pond, remove_pond, rename_pond
from tests.support import cli
from tests.support.baiting import metres, pond_of
from tests.support.paths import ROOT
from tests.support.season import DAY_S, season_store
from tests.support.stores import PLANE

ODD = "=二号塘<b>/.."
ODD_STEM = "=二号塘_b__._"
STOCKED = {"stocked": 1000, "weight_g": 100, "water_c": 22}
DAY_KG = round(suggest_ration(1000, 100, 22).ration_kg, 2)


def log(db, name, **figures):
    today = farm_day(time.time(), PLANE.lat_lon(0, 0)[1])
    with writing(db) as connection:
        for kind, value in figures.items():
            add_entry(
                connection, name, PondEntry(today, EntryKind[kind.upper()], value, 30 if kind == "weight_g" else None)
            )


def store(folder, records, width_m=24):
    """Small ponds side by side, with no survey."""
    db = folder / "crabs.db"
    for number, (name, figures) in enumerate(records.items()):
        with writing(db) as connection:
            add_pond(connection, pond_of(shapely.box(40 * number, 0, 40 * number + width_m, 30), name=name))
        log(db, name, **figures)
    return db


def crabmap(*args):
    return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False).output


def names_in(folder):
    return {path.name for path in folder.iterdir()}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def last_night(tmp_path_factory):
    """A folder with a store of one pond, and its plan in every format under `round`."""
    folder = tmp_path_factory.mktemp("last_night")
    db = store(folder, {ODD: STOCKED})
    plan_all(db, folder / "round", language="zh").require_complete()
    return folder


@pytest.fixture
def tonight(last_night, tmp_path):
    shutil.copytree(last_night, tmp_path, dirs_exist_ok=True)
    return tmp_path / "crabs.db", tmp_path / "round"


def test_one_plan_takes_what_is_left_of_the_ration_and_shows_why(tmp_path):
    db = store(tmp_path, {"East": STOCKED | {"hand_fed_kg": 1}})
    said = crabmap("plan", "--db", db, "--out", "p.json")
    assert read_plan(tmp_path / "p.json").ration_kg == plan(db).ration_kg == pytest.approx(DAY_KG - 1)
    assert "1,000 crabs x 100 g" in said


def test_the_manuals_commands(tmp_path):
    store(tmp_path, {"East": STOCKED})
    for line in re.findall(r"^crabmap (plan .*)", (ROOT / "docs/baiting.md").read_text(encoding="utf-8"), re.M):
        crabmap(*line.split())
    assert read_plan(tmp_path / "plan.json").legs == read_plan(tmp_path / "tonight/East.json").legs


def test_a_given_ration_wins_and_still_hears_of_low_oxygen(tmp_path):
    db = store(tmp_path, {"East": STOCKED | {"oxygen_mg_l": 1.5, "hand_fed_kg": 1}, "Bare": {}})
    said = crabmap("plan", "--db", db, "--pond", "east", "--ration-kg", 2, "--out", "p.json")
    assert read_plan(tmp_path / "p.json").ration_kg == 2
    assert "1.5 mg/L" in said and "already been given" in said and "crabs x" not in said
    said = crabmap("plan", "--all", "--db", db, "--ration-kg", 2, "--out", "round", "--format", "json")
    assert "1.5 mg/L" in said and "Each pond gets the 2 kg" in said and "Feed to fetch: 4" in said
    assert "no ration" not in said


@pytest.mark.parametrize(
    ("figures", "code"), [({}, Code.RATION_UNKNOWN), (STOCKED | {"hand_fed_kg": 9}, Code.RATION_TOO_SMALL)]
)
def test_one_plan_is_refused_if_no_ration_is_known_or_due(tmp_path, figures, code):
    with pytest.raises(CrabmapError, match="--ration-kg") as refusal:
        plan(store(tmp_path, {"East": figures}))
    assert refusal.value.code is code


def test_a_round_goes_on_past_a_pond_that_it_cannot_plan(tmp_path):
    records = {"10": STOCKED, "2": STOCKED | {"hand_fed_kg": 1}, "Bare": {}, "Fed": STOCKED | {"hand_fed_kg": 9}}
    db = store(tmp_path, records | {"Empty": STOCKED | {"harvested": 1000}})
    with writing(db) as connection:
        add_pond(connection, pond_of(shapely.box(0, 50, 80, 55), name="Ditch"))
    log(db, "Ditch", **STOCKED)
    command = cli.command("plan", "--all", "--db", db, "--out", "round", "--format", "CSV,.waypoints")
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1] == "crabmap: the round is incomplete: there is no plan for Bare, Ditch"
    assert names_in(tmp_path / "round") == {
        n + suffix for n in ("2", "10") for suffix in (".json", ".csv", ".waypoints")
    }
    assert [read_plan(tmp_path / f"round/{n}.json").ration_kg for n in (2, 10)] == pytest.approx([DAY_KG - 1, DAY_KG])
    rows = {line.split()[0]: line for line in result.stdout.splitlines()[3:9]}
    assert list(rows) == ["2", "10", "Bare", "Ditch", "Empty", "Fed"]
    assert "lacks the stock" in rows["Bare"] and "bank_margin_m" in rows["Ditch"]
    assert "nothing due" in rows["Empty"] and "nothing due" in rows["Fed"]
    assert f"Feed to fetch: {2 * DAY_KG - 1:.2f} kg" in result.stdout


def test_a_script_with_no_main_guard_runs_once_and_gets_the_plans_that_it_would_one_by_one(tmp_path):
    db = season_store(tmp_path / "crabs.db", ponds=4, nights=2, mu=(1.5, 2), last_night_s=time.time() - 2 * DAY_S)
    script = "from crabmap.wiring.round import plan_all\nprint(len(plan_all('crabs.db', 'round', 3, formats=[]).plans))"
    (tmp_path / "script.py").write_text(script)
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("4\n", "")
    of_round, alone = read_plan(tmp_path / "round/3号塘.json"), plan(db, "3号塘", 3)
    assert len(of_round.trust.nights) == 2
    assert of_round.bait_kg == pytest.approx(alone.bait_kg, abs=1e-6)


def test_this_process_finishes_what_killed_workers_have_left(tmp_path, monkeypatch):
    def dying(work, items, **_):
        yield work(items[0])
        raise CrabmapError(Code.WORKER_FAILED, "killed")

    monkeypatch.setattr(round_module, "in_parallel", dying)
    monkeypatch.setattr(round_module, "usable_cores", lambda: 2)
    farm_round = plan_all(store(tmp_path, dict.fromkeys("ABCD", STOCKED)), "round", formats=[])
    assert [each.pond_name for each in farm_round.plans] == list("ABCD")


def test_last_nights_files_go_when_nothing_is_due(tonight):
    db, folder = tonight
    assert names_in(folder) == {ODD_STEM + suffix for suffix in SUFFIXES}
    log(db, ODD, hand_fed_kg=9)
    assert "Nothing is due in any pond" in crabmap("plan", "--all", "--db", db, "--out", folder)
    assert not names_in(folder)


def test_last_nights_files_go_with_a_new_name_or_fewer_formats(tonight):
    db, folder = tonight
    with writing(db) as connection:
        rename_pond(connection, ODD, "East")
    assert not plan_all(db, folder, formats=["csv"]).other_plans
    assert names_in(folder) == {"East.json", "East.csv"}


def test_the_plan_of_a_pond_that_is_gone_is_kept_and_named(tonight):
    db, folder = tonight
    with writing(db) as connection:
        remove_pond(connection, ODD)
        add_pond(connection, pond_of(shapely.box(100, 0, 124, 30), name="New"))
    said = crabmap("plan", "--all", "--db", db, "--out", folder, "--ration-kg", 2, "--format", "json")
    assert f"not of this round: {ODD_STEM}.json" in said
    assert len(names_in(folder)) == len(SUFFIXES) + 1


def test_no_other_file_is_removed_or_replaced(tonight):
    db, folder = tonight
    old = read_plan(folder / f"{ODD_STEM}.json")
    with writing(db) as connection:
        add_pond(connection, pond_of(shapely.box(100, 0, 124, 30), name="West"))
    for suffix in SUFFIXES:
        if suffix != ".json":  # another pond's plan
            shutil.copy(folder / f"{ODD_STEM}{suffix}", folder / f"West{suffix}")
    export_plan(old, *(folder / f"{ODD_STEM}{suffix}" for suffix in (".csv", ".geojson", ".html", ".png")), fed=[])
    (folder / f"{ODD_STEM}.pdf").write_bytes(b"%PDF-1.4 an invoice")
    (folder / f"{ODD_STEM}.plan").write_text(json.dumps({"fileType": "Plan", "groundStation": "QGroundControl"}))
    (folder / f"{ODD_STEM}.waypoints").write_text(
        "QGC WPL 110\n0\t1\t0\t16\t0\t0\t0\t0\t{}\t{}\t0\t1\n".format(*old.places[0])
    )
    kept = {path: path.read_bytes() for path in folder.iterdir() if path.suffix != ".json"}
    farm_round = plan_all(db, folder, 2)
    assert {path: path.read_bytes() for path in kept} == kept
    assert [len(stop.unwritten) for stop in farm_round.stops] == [7, 7]
    assert read_plan(folder / f"{ODD_STEM}.json").id != old.id

    (folder / "West.json").write_text('{"my": "notes"}')
    west = plan_all(db, folder, 2, formats=[]).stops[1]
    assert (west.plan, west.problem.code) == (None, Code.OUTPUT_REFUSED)
    assert (folder / "West.json").read_text() == '{"my": "notes"}'


def test_a_format_that_cannot_be_made_loses_no_other(tonight, monkeypatch):
    db, folder = tonight
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", list)
    (db.parent / "boat.toml").write_text("[baiting]\nmax_mission_items = 10\n")
    farm_round = plan_all(db, folder)
    assert {suffix: problem.code for suffix, problem in farm_round.stops[0].unwritten.items()} == {
        **dict.fromkeys([".png", ".pdf"], Code.FONT_MISSING),
        **dict.fromkeys([".waypoints", ".plan"], Code.MISSION_TOO_LONG),
    }
    assert {path.suffix for path in folder.iterdir()} == {".json", ".html", ".csv", ".geojson"}
    with pytest.raises(CrabmapError, match="some formats are missing for =二号塘") as refusal:
        farm_round.require_complete()
    assert refusal.value.code is Code.ROUND_INCOMPLETE


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ("--all --out round --pond East", "--pond is for one pond"),
        ("--all --out round --dock 31,119", "--dock is for one pond"),
        ("--all --out round --out more", "takes one --out"),
        ("--all --out plan.json", "is a file's name"),
        ("--all --out crabs.db", "is a file's name"),
        ("--all --out crabs.db.feeding", "holds a store's current plan"),
        ("--all --out round --format docx", "no format docx"),
        ("--all --out round --ration-kg 0", "more than 0 kg"),
        ("--all --out round --ration-kg nan", "more than 0 kg"),
        ("--all --out round --date yesterday", "is not a date"),
        ("--all --out round --even --from 2026-06-01", "takes no survey day"),
        ("--out p.json --format png", "is for --all"),
        ("--out p.json --remember-dock", "needs --dock"),
    ],
)
def test_a_refusal_leaves_the_folder_as_it_was(tonight, options, why):
    db, folder = tonight
    before = names_in(folder), names_in(folder.parent)
    with pytest.raises(CrabmapError, match=why):
        crabmap("plan", "--db", db, *options.split())
    assert (names_in(folder), names_in(folder.parent)) == before


def test_a_dock_is_remembered_only_when_asked_and_if_it_gave_a_plan(tmp_path):
    db = store(tmp_path, {"East": STOCKED})
    command = "plan", "--db", db, "--out", "p.json"
    north_east = "{},{}".format(*PLANE.lat_lon(24, 30))

    def start_m():
        return metres(plan_all(db, "round", formats=[]).plans[0].places)[0].round().tolist()

    crabmap(*command, "--dock", north_east)
    with pytest.raises(CrabmapError, match="more than 30 m"):
        crabmap(*command, "--dock", "1,1", "--remember-dock")
    assert start_m() == [7, 7]
    crabmap(*command, "--dock", north_east, "--remember-dock")
    assert start_m() == [17, 23]
    crabmap(*command, "--forget-dock")
    assert start_m() == [7, 7]

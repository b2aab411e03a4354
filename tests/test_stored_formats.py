"""What each version wrote, from a simulated trip. `summary.json` is what that version made of its store.

`store-3` is the store of 0.3.0, migrated, with a pond and its record added. Its plan is of format 2.
"""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest
import tomli
from sqlalchemy import JSON, select

import crabmap
from crabmap.settings import load_settings
from crabmap.wiring.baiting import read_fed
from edge.detect.backends.onnx_runtime import OnnxRuntimeBackend
from edge.detect.detector import Detector
from edge.detect.model_file import load_model
from edge.feeding.ledger import FeedingFolder
from edge.recording.read import Recording
from maps.baiting.plan import read_plan
from maps.farm.status import read_farm
from maps.store import schema
from maps.store.database import reading, writing
from maps.store.merge import merge

FIXTURES = Path(__file__).with_name("fixtures")


def each(name):
    paths = sorted(FIXTURES.glob(f"*/{name}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.parent.name)


def assert_holds(opened, stored):
    """Later versions may add keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(opened[key], value)
    elif isinstance(stored, list):
        for own, value in zip(opened, stored, strict=True):
            assert_holds(own, value)
    else:
        assert opened == (pytest.approx(stored, rel=1e-12) if isinstance(stored, float) else stored)


def raw_rows(path):
    """By SQLite alone."""
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
        connection.row_factory, tables = sqlite3.Row, {}
        for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if name != "crabmap_version":
                table = schema.metadata.tables[name]
                rows = connection.execute(f"SELECT * FROM {name} ORDER BY {', '.join(table.primary_key.c.keys())}")
                encoded = {column.name for column in table.c if isinstance(column.type, JSON)}
                tables[name] = [
                    {k: json.loads(v) if v and k in encoded else v for k, v in dict(r).items()} for r in rows
                ]
    return tables


@each("crabs.db")
@pytest.mark.parametrize("how", ["read", "migrated", "merged"])
def test_a_store(path, how, tmp_path):
    db = Path(shutil.copy(path, tmp_path))
    if how == "migrated":
        with writing(db):
            pass
    elif how == "merged":
        merge([db], db := tmp_path / "other.db")
    with reading(db) as connection:
        opened = {
            name: connection.execute(select(table).order_by(*table.primary_key)).mappings().all()
            for name, table in schema.metadata.tables.items()
        }
    assert_holds(opened, raw_rows(path))
    summary, then = crabmap.read_map(db).summary(), json.loads(path.with_name("summary.json").read_bytes())
    for key in ("crabs_seen", "area_viewed_m2", "surveys", "gaps_s", "pond", "checked"):
        assert summary.get(key) == then.get(key, False if key == "checked" else None)
    assert [(each["name"], each["is_starter"]) for each in summary["models"]] == [("slim", True)]
    assert (summary["area_searched_m2"], summary["seen_share"]) == (summary["area_viewed_m2"], None)
    if how != "migrated":
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_every_table_has_rows_in_some_fixture():
    filled = {name for path in FIXTURES.glob("*/crabs.db") for name, rows in raw_rows(path).items() if rows}
    assert filled == set(schema.metadata.tables)


def test_a_record_a_dock_and_the_farms_own_tables(tmp_path):
    db = shutil.copy(FIXTURES / "store-3" / "crabs.db", tmp_path)
    status = crabmap.read_status(db, "东塘", "2026-06-01")
    assert [(each.kind.value, each.value) for each in status.entries] == [
        ("stocked", 2000),
        ("harvested", 100),
        ("weight_g", 50),
        ("water_c", 20),
        ("oxygen_mg_l", 3.5),
        ("hand_fed_kg", 0.5),
    ]
    assert status.ration.left_kg == pytest.approx(1900 * 0.05 * 0.04 * 0.5 - 0.5)
    assert read_farm(db).docks == {"东塘": (31.6245092, 119.74527)}


@each("recording")
def test_a_recording(path, tmp_path):
    recording = Recording(path)
    assert_holds(recording.manifest.model_dump(), json.loads((path / "manifest.json").read_bytes()))
    lines = [json.loads(line) for journal in path.glob("*.jsonl") for line in journal.read_bytes().splitlines()]
    kinds = {"LinkChunk": "link", "Frame": "frame", "MissedFrame": "miss"}
    assert Counter(kinds[type(each).__name__] for each in recording.events()) == Counter(each["kind"] for each in lines)
    (report,) = crabmap.replay_recordings(path, db=tmp_path / "crabs.db")
    assert report.crabs_seen > 0


@each("model.onnx")
def test_a_model(path):
    """It has a starter's metadata, and a graph that always gives one box."""
    model = load_model(path)
    assert_holds(model.info.model_dump(), json.loads(onnx.load(path).metadata_props[0].value))
    found = Detector(model, backend=OnnxRuntimeBackend(model.detector)).stream()(np.full((64, 128, 3), 90, np.uint8))
    assert (found.xyxy.tolist(), found.scores.tolist()) == ([[16, 8, 48, 40]], [0.75])


@each("plan.json")
def test_a_plan(path):
    assert_holds(json.loads(read_plan(path).to_json()), json.loads(path.read_bytes()))


@each("crabs.db.feeding")
def test_a_current_plan_and_what_was_fed(path, tmp_path):
    db = shutil.copytree(path.parent, tmp_path / "boat") / "crabs.db"
    folder = FeedingFolder(db)
    assert_holds((current := folder.current()).model_dump(), json.loads((path / "current.json").read_bytes()))
    assert_holds(folder.ledger(current.feeding).model_dump(), json.loads(next(path.glob("ledger-*")).read_bytes()))
    plan, feed = read_fed(db)
    assert (plan.id, len(feed)) == (read_plan(path.with_name("plan.json")).id, 2)


@each("boat.toml")
def test_the_settings(path):
    assert_holds(load_settings(path).model_dump(mode="json"), tomli.loads(path.read_text(encoding="utf-8")))

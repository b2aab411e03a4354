import os
import uuid

import pytest
from shapely import box
from sqlalchemy import make_url

import crabmap
from maps.baiting.planner import make_plan
from maps.baiting.settings import BaitingSettings
from tests.support.baiting import NEXT_MORNING_S, pond_of
from tests.support.farm import small_farm

NAME = "=二号塘<b>"


@pytest.fixture(scope="package")
def farm(tmp_path_factory):
    """A store. Do not change it."""
    return small_farm(tmp_path_factory.mktemp("farm"), [NAME])


@pytest.fixture(scope="package")
def farm_map(farm):
    return crabmap.read_map(farm, trend=False)


@pytest.fixture(scope="package")
def heavy_plan(farm_map):
    """With refills, changes of speed, and a patch that takes more than one pass."""
    return make_plan(farm_map.pond, 30, BaitingSettings(hopper_kg=12), farm_map, now_s=NEXT_MORNING_S + 86_400)


@pytest.fixture(scope="package")
def even_plan():
    return make_plan(pond_of(box(0, 0, 48, 40)), 4)


@pytest.fixture
def server(monkeypatch, tmp_path):
    if not (url := os.environ.get("CRABMAP_POSTGRES")):
        pytest.skip("CRABMAP_POSTGRES does not name a PostgreSQL server to test on")
    import psycopg

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    name = f"crabmap_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield make_url(url).set(database=name).render_as_string(hide_password=False)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def any_db(request, tmp_path):
    return tmp_path / "farm.db" if request.param == "sqlite" else request.getfixturevalue("server")

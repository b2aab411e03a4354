"""What `crabmap status` prints, and whose loop it asks."""

import json

import pytest
from typer.testing import CliRunner

from crabcore.errors import CrabmapError
from crabmap.cli import app, console
from tests.support.loop_server import STATUS, loop_server


@pytest.fixture
def status(tmp_path, monkeypatch):
    def run(*options, folder=tmp_path, exit_code=0):
        folder.mkdir(exist_ok=True)
        monkeypatch.chdir(folder)
        result = CliRunner().invoke(app, ["status", *map(str, options)], catch_exceptions=False)
        assert result.exit_code == exit_code
        return json.loads(result.stdout) if "--json" in options else result.stdout

    yield run
    console.choose_language(None)


def test_the_json_keeps_its_keys_and_stays_english(status, tmp_path):
    with loop_server(tmp_path, STATUS):
        printed = status("--json", "--lang", "zh")
    dark = "its picture is black; check its lamp and its lens cap"
    assert printed == {
        "running": True,
        "uptime_s": 90.0,
        "time_utc": "2026-06-01T12:00:00.000Z",
        "survey_id": "0123abcd",
        "crabs_seen": 12,
        "area_viewed_m2": 8.0,
        "fix": {"lat": 31.62, "lon": 119.74, "quality": "rtk-fixed", "speed_m_s": 1.0},
        "cameras": [
            {
                "name": "port",
                "fps": 5.0,
                "counted_fps": 4.5,
                "delay_s": 0.25,
                "gap": "weed",
                "problem": dark,
                "seen_share": 0.5,
                "better_height_m": None,
            }
        ],
        "model": "/models/a.onnx",
        "backend": "onnxruntime-cpu",
        "fallback": "TensorRT or pycuda is not installed",
        "recording": None,
        "rows_waiting": 0,
        "feeding": {
            "mode": "dry-run",
            "state": "feeding",
            "feeding_id": "4567",
            "pond": "东塘",
            "ration_kg": 12.0,
            "fed_kg": 3.0,
            "missed_kg": {"no-fix": 0.5},
            "kg_per_min": 1.5,
        },
        "problems": {"camera port": dark},
        "problem_codes": {"camera port": "camera-dark"},
        "contradictions": [],
        "loop": {"boat": "boat", "store": str(tmp_path / "crabs.db"), "config": str(tmp_path / "boat.toml")},
        "from_another_folder": False,
    }


def test_the_text_in_both_languages(status, tmp_path):
    with loop_server(tmp_path, STATUS):
        english, chinese = status(), status("--lang", "zh")
    assert english.splitlines() == [
        "Running for 1.5 min",
        "Survey 0123abcd: 12 crabs on 8.0 m2, 1.500 per m2",
        "Fix: rtk-fixed at 31.620000, 119.740000",
        "Camera port: 5 frames a second, 4.5 counted, 0.25 s behind; latest gap: weed",
        "Back end: onnxruntime-cpu, as TensorRT or pycuda is not installed",
        "Model: /models/a.onnx",
        "Recording: none",
        "Feeding: DRY RUN, running at 1.5 kg a minute; 3.00 of 12 kg for 东塘, with 0.50 kg missed",
        "PROBLEM with camera port: its picture is black; check its lamp and its lens cap",
    ]
    assert set(english.splitlines()) & set(chinese.splitlines()) == set()
    assert "（摄像头 port）：画面全黑" in chinese and "not installed" not in chinese and "weed" not in chinese


def test_with_no_loop_and_with_one_that_starts(status, tmp_path):
    assert status("--json", exit_code=1) == {"running": False}
    with pytest.raises(CrabmapError, match="no loop is running"):
        status()
    with loop_server(tmp_path):
        assert status() == "Starting\n"
        assert status("--json").items() >= {"running": True, "starting": True}.items()


@pytest.mark.parametrize("names", [{}, {"store": "other.db"}, {"config": "other.toml"}])
def test_of_two_boats_it_asks_this_folders_and_else_says_whose_it_asked(status, tmp_path, names):
    east, west = tmp_path / "east", tmp_path / "west"
    with (
        loop_server(east, STATUS, "East"),
        loop_server(west, STATUS.model_copy(update={"crabs_seen": 99}), "West", **names),
    ):
        own = status("--json", folder=west)
        assert (own["crabs_seen"], own["loop"]["boat"], own["from_another_folder"]) == (99, "West", False)
        assert status(folder=west).startswith("Running for")

        other = status("--json")
        assert (other["crabs_seen"], other["loop"]["boat"], other["from_another_folder"]) == (12, "East", True)
        whose, *rest = status().splitlines()
        assert f'boat "East" (store: {east}/crabs.db; settings file: {east}/boat.toml)' in whose
        assert rest == status(folder=east).splitlines()

        assert status("--json", "--db", tmp_path / "crabs.db", exit_code=1) == {"running": False}
        assert status("--json", "--db", east / "crabs.db", folder=west)["loop"]["boat"] == "East"

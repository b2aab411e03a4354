"""`--lang zh` covers what the farmer's and the boat builder's commands print."""

import csv
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from rich.cells import cell_len

from crabcore.translation import tr
from crabmap.cli import console, main
from crabmap.wiring import demo
from tests.crabmap.chinese import english_in
from tests.support.cli import command
from tests.support.farm import small_farm

# Names of things, which stay as they are. The test's store has a boat named "boat" and a camera named "port".
NAMES = (
    "port",
    "boat",
    "slim",
    "full",
    "cpu",
    "onnxruntime",
    "openvino",
    "test",
    "first-fix",
    "two-step",
    "dinov2-small",
)


@pytest.fixture(scope="module")
def farm_folder(tmp_path_factory):
    return small_farm(tmp_path_factory.mktemp("farm"), ["二号塘"]).parent


@pytest.fixture
def crabmap(farm_folder, trip_folder, tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with a store and a trip. It gives the exit status and all that was printed."""
    shutil.copytree(farm_folder, tmp_path, dirs_exist_ok=True)
    shutil.copytree(trip_folder, tmp_path / "trip")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(console, "_SECONDS_BETWEEN_LINES", 0)  # so that every task's name is printed

    def run(line, typed=""):
        monkeypatch.setattr(sys, "argv", ["crabmap", *shlex.split(line)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        return ended.value.code, printed.out + printed.err

    yield run
    console.choose_language(None)


def assert_chinese(crabmap, line, status=0, names=(), typed=""):
    given, text = crabmap(f"{line} --lang zh", typed)
    assert given == status, text
    assert re.search("[\u4e00-\u9fff]", text.replace("二号塘", "")), text
    assert {each for each in text.splitlines() if english_in(each, *NAMES, *names)} == set()
    text.encode("gbk")  # a Chinese console has every character
    return text


@pytest.mark.parametrize(
    "lines",
    [
        ["pond list --db crabs.db", "pond rename 二号塘 东塘 --db crabs.db", "pond remove 东塘 --db crabs.db"],
        ["pond remove 二号塘 --db crabs.db", "pond list --db crabs.db", "export --db crabs.db --out map.html"],
        [
            "pond add 西塘 water.geojson --no-go zone.geojson --db new.db",
            "surveys --db new.db",
            "merge crabs.db --db new.db",
        ],
        ["export --db crabs.db --out map.html --visible-fraction 0.4 --compare 2026-06-01"],
        ["ration --stock 9000 --weight-g 85 --water-c 23", "ration --write-table rates.csv"],
        ["plan --db crabs.db --ration-kg 12 --accept-stale --out plan.html", "feedings --db crabs.db"],
        [
            "pond log 二号塘 --db crabs.db --stocked 2000 --weight-g 80 --water-c 23 --oxygen-mg-l 3.5",
            "ration --db crabs.db",
            "plan --all --db crabs.db --out 今晚 --format csv",
            "report --db crabs.db --season --out season.csv",
            "backup --db crabs.db --out copy.db",
        ],
        ["init", "init --config other.toml --hfov-deg 64", "model show --config other.toml"],
        ["gps trip/gps.nmea --csv fixes.csv"],
        ["count trip/port.mp4 --sheet crabs.png"],
        ["replay trip/port.mp4 --gps trip/gps.nmea --start first-fix --config trip/boat.toml --db new.db"] * 2,
    ],
    ids=lambda lines: " ".join(lines[0].split()[:2]),
)
def test_results(crabmap, lines):
    for line in lines:
        assert_chinese(crabmap, line)


def test_from_a_plan_to_its_feeding(crabmap):
    assert crabmap("init --hfov-deg 64")[0] == 0
    assert_chinese(crabmap, "plan --db crabs.db --ration-kg 12 --even --out plan.json")
    assert_chinese(crabmap, "use-plan plan.json", names=["mode"])
    for line in ("feedings --db crabs.db", "fed --db crabs.db --out fed.html", "drop-plan"):
        assert_chinese(crabmap, line)


def test_the_doctor(crabmap):
    assert crabmap("init --hfov-deg 64")[0] == 0
    assert_chinese(crabmap, "doctor", status=1, names=["source", "GStreamer", "TensorRT", "pycuda"])


@pytest.mark.parametrize(
    "line",
    [
        "pond list --db missing.db",
        "pond list --db water.geojson",
        "pond add 二号塘 water.geojson --db crabs.db",
        "pond add 西塘 missing.kml --db crabs.db",
        "pond add 西塘 trip/truth.json --db crabs.db",
        "pond add 西塘 trip/gps.nmea --db crabs.db",
        "pond add 西塘 --db crabs.db",
        "pond remove 西塘 --db crabs.db",
        "surveys --db crabs.db --exclude 0000000",
        "export --db crabs.db --out map.doc",
        "export --db crabs.db --out map.html --date 昨天",
        "export --db crabs.db --out map.html --cell-m 0",
        "export --db crabs.db --out crabs.db/map.html",
        "ration --stock 9000",
        "ration --stock 9000 --weight-g 85 --water-c 50",
        "ration --stock 9000 --weight-g 85 --water-c 23 --table trip",
        "plan --db crabs.db --ration-kg 0 --out plan.html",
        "plan --db crabs.db --ration-kg 0.001 --even --out plan.html",
        "plan --db crabs.db --ration-kg 12 --out plan.html --dock 码头",
        "plan --db crabs.db --ration-kg 12 --out plan.html --config water.geojson",
        "use-plan water.geojson --config trip/boat.toml",
        "use-plan --config trip/boat.toml",
        "drop-plan",
        "fed --db crabs.db --out fed.html --pond 二号塘 --feeding 12",
        "answers --db crabs.db --out answers",
        "serve --db crabs.db --host 船",
        "password",
        "init --config trip/boat.toml",
        "status --db crabs.db",
        "run --db crabs.db",
        "calibrate",
        "model install water.geojson --config trip/boat.toml",
        "model rollback --config trip/boat.toml",
        "gps water.geojson --csv fixes.csv",
        "replay trip --db crabs.db",
        "replay trip/port.mp4 --gps trip/gps.nmea --start 2026-06-01T21:00Z --config trip/boat.toml --db new.db",
    ],
)
def test_refusals(crabmap, line):
    assert_chinese(crabmap, line, status=1, names=["trip", "type"])  # a folder, and a key of GeoJSON


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("", "缺少命令"),
        ("pond", "缺少命令"),
        ("plam", "plan"),
        ("pond lisst", "list"),
        ("export --db crabs.db", "缺少选项 --out"),
        ("merge --db crabs.db", "缺少参数 STORE"),
        ("export --pnod 东塘", "--pond"),
        ("export --sightings=1", "--sightings 不带值"),
        ("surveys --db crabs.db 东塘", "多余的参数：东塘"),
        ("serve --db crabs.db --port 99999", "0 到 65535 的整数"),
        ("plan --db crabs.db --out plan.html --ration-kg 十", "--ration-kg 的值无效：应为数字"),
        ("gps trip/gps.nmea --baud 0", "不小于 1 的整数"),
        ("gps trip/gps.nmea --date 昨天", "2026-06-01"),
        ("pond add 西塘 --db crabs.db --datum 百度", "wgs84, gcj02"),
    ],
)
def test_usage_errors(crabmap, line, wanted):
    commands = [*line.split()[:2], "plan", "replay", "list", "boundary"]
    assert wanted in assert_chinese(crabmap, line, status=2, names=commands)
    assert crabmap(f"{line} --lang en")[0] == 2


def test_an_option_with_no_value(crabmap):
    assert crabmap("--lang zh export --db")[1].endswith("选项 --db 后面缺少值。\n")


def test_a_missing_extra(crabmap, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    assert_chinese(crabmap, "export --db crabs.db --out map.gpkg", status=1, names=["pyogrio", "pip install"])


def test_the_password(crabmap):
    assert_chinese(crabmap, "password", typed="大闸蟹有八条腿两只钳\n")


@pytest.mark.parametrize(
    "line", ["--lang zh pond list", "pond --lang ZH list", "pond list --lang=zh-CN", "--lang en pond list --lang zh_cn"]
)
def test_where_and_how_the_language_is_given(crabmap, line):
    assert "亩" in crabmap(f"{line} --db crabs.db")[1]
    assert " mu " in crabmap("pond list --db crabs.db")[1]


def test_an_unknown_language_is_refused(crabmap):
    for line in ("--lang fr pond list --db crabs.db", "pond list --db crabs.db --lang fr"):
        assert crabmap(line) == (1, "crabmap: the language must be en or zh, not fr\n")


def test_the_engineers_commands_stay_in_english(crabmap):
    assert crabmap("--lang zh detect missing.jpg") == (1, "crabmap: missing.jpg: No such file or directory\n")


def test_a_table_lines_up(crabmap):
    first = crabmap("surveys --db crabs.db")[1].splitlines()[1].split()[0]
    assert_chinese(crabmap, f"surveys --db crabs.db --exclude {first}")
    lines = [line for line in assert_chinese(crabmap, "surveys --db crabs.db").splitlines() if not line.endswith("%")]
    assert len(lines) == 3
    assert len({cell_len(line.rpartition("  ")[0]) for line in lines}) == 1


def test_what_programs_read_stays_in_english(crabmap):
    assert json.loads(crabmap("status --db crabs.db --json --lang zh")[1])["running"] is False
    assert next(csv.reader(io.StringIO(crabmap("gps trip/gps.nmea --lang zh")[1])))[:3] == ["time_utc", "lat", "lon"]


def test_a_page_follows_its_browser_unless_a_language_is_given(crabmap, tmp_path):
    pages = set()
    for option in ("", "--lang en", "--lang zh"):
        assert crabmap(f"export --db crabs.db --out map.html {option}")[0] == 0
        pages.add((tmp_path / "map.html").read_text(encoding="utf-8"))
    assert len(pages) == 3


def test_the_demo_and_its_map(crabmap, tmp_path, monkeypatch):
    whole = demo.Scenario
    monkeypatch.setattr(demo, "Scenario", lambda seed, fps: whole(seed, fps=fps, max_duration_s=6))
    assert_chinese(crabmap, "demo --out demo")
    assert '<html lang="zh' in (tmp_path / "demo" / "map.html").read_text(encoding="utf-8")
    assert (tmp_path / "demo" / "summary.json").read_text(encoding="utf-8").replace("²", "").isascii()


@pytest.mark.parametrize("encoding", ["gbk", "ascii"])
def test_a_console_that_lacks_some_characters(farm_folder, tmp_path, encoding):
    db = shutil.copy(farm_folder / "crabs.db", tmp_path)
    environment = os.environ | {"PYTHONIOENCODING": encoding, "LANG": "zh_CN.GBK"}

    def printed(*args):
        return subprocess.run(command(*args), capture_output=True, check=True, env=environment).stdout.decode(encoding)

    renamed = printed("pond", "rename", "二号塘", "🦀", "--db", db, "--lang", "zh")
    assert ("二号塘" in renamed) == (encoding == "gbk")
    assert " mu " in printed("pond", "list", "--db", db)  # the locale does not choose the language


def test_a_progress_bar_is_named_in_the_language(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(console, "_chosen_language", "zh")
    with console.progress_bars() as progress:
        progress(tr("Filming from {name}", name="[/port]"), 0.5)
    shown = capsys.readouterr().err
    assert "[/port]" in shown
    assert "Filming" not in shown

"""No command's output replaces a store, an input or a file of another kind, and a lost output costs no work."""

import io
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
import typer
from pyogrio import raw

import crabmap
from crabcore.errors import CrabmapError
from crabmap.cli import app, console, main
from crabmap.wiring import demo
from edge.detect.model_file import STARTERS
from edge.media.images import write_image
from maps.store.database import reading
from maps.store.surveys import list_headers
from tests.support.cli import command
from tests.support.farm import small_farm
from tests.support.stores import START_S, lane, store

PRECIOUS = ("farm.db", "port.mp4", "gps.nmea", "boat.toml", "model.onnx", "photo.jpg")
# Each command line that writes a file, the file, and the inputs that are of the output's own kind.
WRITERS = [
    ("gps gps.nmea --csv out", "out", []),
    ("gps gps.nmea --csv out.csv", "out.csv", []),
    ("detect in/a.png --json out.json", "out.json", []),
    ("detect in --out out", "out/a.png", ["in/a.png", "in/b.png"]),
    ("enhance in --out out", "out/a.png", ["in/a.png", "in/b.png"]),
    ("enhance in --out out --sheet", "out/sheets/a.png.png", ["in/a.png"]),
    ("bench port.mp4 --json out.json", "out.json", []),
    ("count port.mp4 --json out.json", "out.json", []),
    ("count port.mp4 --video out.mp4", "out.mp4", ["port.mp4"]),
    ("replay port.mp4 --gps gps.nmea --start first-fix --db farm.db --video out.mp4", "out.mp4", ["port.mp4"]),
    ("export --db farm.db --out out.csv", "out.csv", []),
    ("export --db farm.db --out out.gpkg", "out.gpkg", []),
    ("plan --db farm.db --ration-kg 5 --out new.json --out out.html", "out.html", []),
    ("fed --db farm.db --out out.pdf", "out.pdf", []),
    ("report --db farm.db --out new.html --out out.csv", "out.csv", []),
    ("backup --db farm.db --out out.db", "out.db", ["farm.db"]),
    ("surveys --db farm.db --out out.csv", "out.csv", []),
    ("feedings --db farm.db --out out.json", "out.json", []),
    ("pond log A --db farm.db --out out.csv", "out.csv", []),
    ("ration --write-table out.csv", "out.csv", []),
    ("init --config out.toml", "out.toml", []),
    ("answers --db farm.db --out out", "out/domains.csv", []),
    ("simulate --out out", "out/port.mp4", []),
    ("demo --out out", "out/demo.db", []),
    ("frames port.mp4 --out out", "out/domains.csv", []),
    ("prelabel in --out out", "out/review.csv", []),
    ("anchors in --out out.png", "out.png", ["in/a.png"]),
    ("train in --out out", "out/model.onnx", []),
    ("evaluate in --out out.html", "out.html", []),
    ("evaluate in --json out.json", "out.json", []),
    ("explain in/a.png --out out.png", "out.png", ["in/a.png"]),
    ("quality in --csv out.csv", "out.csv", []),
    ("quality in --out out.html", "out.html", []),
    ("references in --out out --auto", "out/chosen.csv", []),
    ("learn gcanet in in --out out.onnx", "out.onnx", []),
    ("synthesise in --out out", "out/a.png", []),
]
ON_THE_DESKTOP = {"frames", "prelabel", "anchors", "train", "evaluate", "explain", "quality", "references", "learn"}
ON_THE_DESKTOP |= {"synthesise"}


@pytest.fixture(scope="module")
def originals(tmp_path_factory, trip_folder):
    folder = tmp_path_factory.mktemp("originals")
    small_farm(folder, ["A"]).rename(folder / "farm.db")
    for name in ("port.mp4", "gps.nmea", "boat.toml"):
        shutil.copy(trip_folder / name, folder)
    shutil.copy(STARTERS["slim"], folder / "model.onnx")
    for seed, name in enumerate(("photo.jpg", "in/a.png", "in/b.png")):
        write_image(folder / name, np.random.default_rng(seed).integers(0, 256, (48, 64, 3), np.uint8))
    return folder


@pytest.fixture
def call(originals, tmp_path, monkeypatch, capsys):
    """Runs a command line among copies of the originals. It gives the exit status and the standard error's lines."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["crabmap", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, [each for each in capsys.readouterr().err.splitlines() if not each.endswith("%")]

    yield call
    console.choose_language(None)


def files():
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path().rglob("*") if path.is_file()}


def assert_refused(call, line, name):
    before = files()
    status, said = call(line)
    assert (status, len(said)) == (1, 1), said
    assert name in said[0]
    assert files() == before


@pytest.mark.parametrize(("line", "output", "inputs"), WRITERS, ids=[line for line, *_ in WRITERS])
def test_no_command_replaces_a_store_an_input_or_another_kind(call, full, line, output, inputs):
    if line.split()[0] in ON_THE_DESKTOP:
        pytest.importorskip("torch")
    output = Path(output)
    output.parent.mkdir(parents=True, exist_ok=True)
    cases = [(name, shutil.copy) for name in (PRECIOUS if full else PRECIOUS[:2]) if name not in inputs]
    linked = ["farm.db", *inputs] if full else inputs[-1:]
    cases += [(name, link) for name in linked for link in (os.link, os.symlink)]
    for name, place in cases:
        place(Path(name).absolute(), output)
        assert_refused(call, line, output.parts[0])
        output.unlink()


def test_every_command_with_an_output_is_tried_above():
    tried = {line.split()[0] for line, *_ in WRITERS} | {"study"}  # its own tests give it a folder with files in it
    options = {"--out", "--csv", "--write-table", "--video"}
    commands = typer.main.get_command(app).commands
    writers = {name for name, each in commands.items() if any(options & set(option.opts) for option in each.params)}
    assert len(writers) > 15
    assert writers <= tried


@pytest.mark.parametrize("line", ["gps gps.nmea --csv", "detect in/a.png --json"])
def test_options_that_take_any_name(call, line):
    Path("farm.db.feeding").mkdir()
    Path("notes.txt").write_text("Feed the east pond first, then the west.\n")
    Path("corners.csv").write_text("lat,lon\n31.62,119.74\n")
    Path("tonight.json").write_text('{"format": "crabmap-plan"}')
    others = ("notes.txt", "corners.csv", "tonight.json", "farm.db-journal", "farm.db.feeding/current.json")
    Path("link").symlink_to("farm.db")
    for name in (*PRECIOUS, *others, "link"):
        assert_refused(call, f"{line} {name}", Path(name).parts[0])
    for name in ("result.txt", "result.txt"):
        assert call(f"{line} {name}")[0] == 0


def test_the_api_replaces_only_the_same_kind(call):
    density_map = crabmap.read_map("farm.db")
    for suffix in (".html", ".json", ".csv", ".geojson", ".kml", ".gpkg", ".shp", ".tif"):
        crabmap.export(density_map, f"map{suffix}")
        crabmap.export(density_map, f"map{suffix}", sightings=suffix not in (".html", ".json", ".tif"))
        crabmap.export(density_map, f"map{suffix}")
        shutil.copy("farm.db", f"store{suffix}")
        before = files()
        with pytest.raises(CrabmapError, match="is a store"):
            crabmap.export(density_map, f"store{suffix}")
        assert files() == before
    assert call("gps gps.nmea --csv fixes.csv")[0] == 0
    assert_refused(call, "export --db farm.db --out fixes.csv", "a list of fixes")
    plan = crabmap.plan("farm.db", "A", 5, even=True)
    before = files()
    with pytest.raises(CrabmapError, match="is a store"):
        crabmap.export_plan(plan, "store.json", "plan.csv")
    assert files() == before


def test_a_map_does_not_replace_a_ponds_shapefile(call):
    outline = np.array([shapely.box(119.74, 31.62, 119.741, 31.621).wkb], object)
    raw.write("pond.shp", outline, [np.array(["A"], object)], ["name"], geometry_type="Polygon", crs="EPSG:4326")
    assert_refused(call, "export --db farm.db --out pond.shp", "is a boundary")


def test_a_file_of_another_kind_is_not_taken_for_the_store(call):
    Path("blank.txt").write_text("\n")
    for name in (*PRECIOUS[1:], "blank.txt", "farm.db-journal"):
        assert_refused(call, f"merge farm.db --db {name}", name)
    assert_refused(call, "replay port.mp4 --gps gps.nmea --start first-fix --db photo.jpg", "photo.jpg")


def test_the_demo_replaces_only_its_own_store(call, monkeypatch):
    whole = demo.Scenario
    monkeypatch.setattr(demo, "Scenario", lambda seed, fps: whole(seed, fps=fps, max_duration_s=3))
    assert call("demo --out out")[0] == call("demo --out out")[0] == 0
    store("out/demo.db", lane(range(5), start_s=START_S + 86_400))
    assert_refused(call, "demo --out out", "more than the demo's own")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize("lost", ["closed", "unread", "full"])
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_lost_stream_costs_no_work_and_at_most_one_line(call, monkeypatch, stream, lost):
    def lose():
        if lost == "closed":
            return None
        if lost == "full":
            return Path("/dev/full").open("w")
        reader, writer = os.pipe()
        os.close(reader)
        return io.TextIOWrapper(os.fdopen(writer, "wb"))

    survey_id, _ = store("farm.db", lane(range(5), start_s=START_S + 86_400))
    lines = ["--version", "--help", "methods", "gps gps.nmea", f"surveys --db farm.db --exclude {survey_id}"]
    for line in lines:
        with monkeypatch.context() as patch:
            patch.setattr(sys, stream, lose())
            patch.setattr(sys, "argv", ["crabmap", *line.split()])
            errors = io.StringIO()
            patch.setattr(sys, "stderr" if stream == "stdout" else "stdout", errors)
            try:
                main()
            except SystemExit as ending:
                assert ending.code == (stream == "stdout" and lost != "closed")
            getattr(sys, stream).close()  # as Python does at its exit
        if stream == "stdout":
            said = [each for each in errors.getvalue().splitlines() if not each.startswith("Fixes:")]
            assert said == ["crabmap: cannot write to standard output: No space left on device"] * (lost == "full")
    with reading("farm.db") as connection:
        assert {each.id: each.state for each in list_headers(connection)}[survey_id] == "excluded"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize(("redirection", "status", "lines"), [(">/dev/full", 1, 1), (">&- 2>&-", 0, 0)])
def test_python_itself_does_not_complain_of_a_lost_stream(redirection, status, lines):
    ended = subprocess.run(f"{shlex.join(command('--version'))} {redirection}", shell=True, capture_output=True)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (status, lines)

import json
import re
import shlex
import shutil
import time
from pathlib import Path

import pytest
import typer

import crabmap
from crabcore.files import write_text
from crabmap.cli import app
from crabmap.wiring.simulate import simulate
from edge.detect.model_file import load_model
from edge.media.images import write_image
from edge.media.video import Video, video_writer
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_boxes
from pondsim.world import PondSettings
from tests.support.cli import run
from tests.support.paths import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page, language):
    """The arguments of each line that runs crabmap."""
    lines = [line.removeprefix("$ ") for line in "".join(blocks(page, language)).replace("\\\n", " ").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("crabmap ")]


@pytest.fixture
def folder(trip_folder, tmp_path, monkeypatch):
    """With the files that the examples name."""
    shutil.copytree(trip_folder, tmp_path, dirs_exist_ok=True)
    write_image(tmp_path / "frame.jpg", next(Video(trip_folder / "port.mp4").frames())[1])
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_python_examples(folder, capsys):
    names = {}
    for example in blocks("docs/python.md", "python"):
        exec(example, names)
    assert names["density_map"].crabs_seen == names["report"].crabs_seen > 0
    assert names["clear"].shape == names["frame"].shape
    assert "has no time zone" in capsys.readouterr().out
    assert (folder / "map.html").exists()
    assert [sum(names["plan"].loads_kg), names["tonight"].feed_kg] == pytest.approx([2, 2])
    assert names["status"].ration.day_kg == pytest.approx(500 * 0.1 * 0.036)
    assert crabmap.read_status("backup.db", "East", names["day"]).entries == names["status"].entries


def test_the_readmes_commands(tmp_path, monkeypatch):
    """The start is not given, so the trip has a turn and a stop."""
    pond = PondSettings(9, 13, crabs_per_m2=2.5, clustered_share=0, weed_share=0)
    simulate(Scenario(0, pond, cameras=(Camera(width_px=640, height_px=360),), fps=5), tmp_path)
    (tmp_path / "boat.toml").unlink()
    monkeypatch.chdir(tmp_path)
    for arguments in commands("README.md", "sh"):
        run(*arguments)
    assert re.search(r"About \d+ .* visible crabs in East", (tmp_path / "map.html").read_text(encoding="utf-8"))


def test_from_a_video_to_an_evaluated_model(tmp_path, monkeypatch, full, figure):
    """The simulator stands in for the pond, and its true boxes for the person who corrects the proposals."""
    monkeypatch.chdir(tmp_path)
    pond, trips = PondSettings(crabs_per_m2=4, clustered_share=0, weed_share=0), {}
    for seed in range(6):
        trips[f"day{seed}"] = trip = Trip(
            Scenario(seed, pond, BoatSettings(stops=0), fps=1, max_duration_s=20 if full else 4)
        )
        renderer = Renderer(trip)
        with video_writer(tmp_path / "footage" / f"day{seed}.mp4", 1) as write:
            for time_s in trip.frame_times_s:
                write(renderer.frame(Camera(), time_s))

    def correct():
        export = json.loads(Path("proposals/cvat-coco.json").read_text()) | {"info": {}, "annotations": []}
        for image in export["images"]:
            video, frame = re.search(r"(day\d).*frame(\d+)", image["file_name"]).groups()
            for left, top, right, bottom in true_boxes(trips[video].view(Camera(), int(frame) - 1), int(frame) - 1)[0]:
                box = [left, top, right - left, bottom - top]
                export["annotations"].append({"image_id": image["id"], "category_id": 1, "bbox": box})
        shutil.copytree("proposals/images", "labelled/images/default")
        write_text(Path("labelled/annotations/instances_default.json"), json.dumps(export))

    said = {}
    for line in "".join(blocks("docs/engineer.md", "sh")).splitlines():
        if line.startswith("crabmap check"):
            correct()
        started_s = time.monotonic()
        said[line.split()[1]] = run(*shlex.split(line.replace("--minutes 30", f"--minutes {2 if full else 0.3}"))[1:])
        if "--minutes" in line:
            figure(f"asked for {120 if full else 18} s of training, and took {time.monotonic() - started_s:.0f} s")
    assert "Left out, since training used them" in said["evaluate"]
    assert float(re.search(r"AP50 +(\S+)", said["evaluate"])[1]) > 0.6
    assert load_model("run/model.onnx").sha256[:12] in said["model"]
    assert "false alarms" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", ["farmer.md", "farmer.zh.md", "boat-builder.md"])
def test_a_path_from_an_empty_folder(page, tmp_path, monkeypatch):
    steps = commands(f"docs/{page}", "sh")
    assert len(steps) >= 3
    monkeypatch.chdir(tmp_path)
    for arguments in steps:
        run(*arguments)
    density_map = crabmap.read_map("crabs.db")
    assert density_map.pond and density_map.total.estimate > 0


def test_the_chinese_readme_has_the_same_commands():
    chinese = [" ".join(arguments) for arguments in commands("README.zh.md", "sh")]
    in_english = [line.replace(" --lang zh", "").replace("东塘", "East") for line in chinese]
    assert in_english == [" ".join(arguments) for arguments in commands("README.md", "sh")] != []


def test_every_command_in_the_manual_has_the_options_that_it_is_given():
    """These include the commands that need a boat, which no test can run."""
    pages = [path.relative_to(ROOT) for path in (*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"))]
    every = [(page, arguments) for page in pages for kind in ("sh", "console") for arguments in commands(page, kind)]
    assert len(every) > 60
    root = typer.main.get_command(app)
    for page, arguments in every:
        command = root
        while hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
            command, arguments = command.commands[arguments[0]], arguments[1:]
        parameters = command.get_params(typer.Context(root))
        known = {name for each in parameters for name in (*each.opts, *each.secondary_opts)}
        assert {each.partition("=")[0] for each in arguments if each.startswith("--")} <= known, (page, arguments)

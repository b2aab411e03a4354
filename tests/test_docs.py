import re
import shlex
import shutil
from pathlib import Path

import pytest

from edge.media.images import write_image
from edge.media.video import Video
from tests.support.cli import run

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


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


def test_the_readmes_commands(folder):
    (folder / "boat.toml").unlink()
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines() if line.startswith("crabmap")]
    for line in lines:
        run(*shlex.split(line, comments=True)[1:])
    assert "visible crabs" in (folder / "map.html").read_text(encoding="utf-8")


def test_links_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [(p, link) for p in pages for link in re.findall(r"\]\((?!http)([^)#]+)", p.read_text(encoding="utf-8"))]
    assert len(links) > 10
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []

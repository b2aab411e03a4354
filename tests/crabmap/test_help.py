import re
import subprocess
import sys

import pytest
import typer
from rich.cells import cell_len
from typer.testing import CliRunner

from crabcore.translation import catalogue
from crabmap.cli import COMMAND_SETS, app, help_texts
from crabmap.cli.console import choose_language
from tests.crabmap.chinese import english_in
from tests.support.cli import command

ROOT = typer.main.get_command(app)
TRANSLATED = [name for each in COMMAND_SETS if each.translated for name in each.commands]


def pages(group=ROOT, path=()):
    """Each command's words on the command line, and the command."""
    yield path, group
    for name, each in getattr(group, "commands", {}).items():
        yield from pages(each, (*path, name))


@pytest.fixture
def help_of(monkeypatch):
    def shown(*args, columns=80):
        monkeypatch.setenv("COLUMNS", str(columns))
        result = CliRunner().invoke(app, [*args, "--help"], prog_name="crabmap", catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    yield shown
    choose_language(None)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_help_imports_nothing_heavy(language):
    args = [sys.executable, "-X", "importtime", *command("--lang", language, "--help")[1:]]
    result = subprocess.run(args, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "replay" in result.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "cv2", "onnxruntime", "sqlalchemy", "pydantic", "torch"}


def test_every_command_is_under_exactly_one_kind_of_user(help_of):
    blocks = [block for block in help_of().split("\n\n") if block.startswith("For ")]
    listed = {block.splitlines()[0]: re.findall(r"^  (\S+)", block, re.MULTILINE) for block in blocks}
    names = [name for each in listed.values() for name in each]
    registered = [each.name for each in app.registered_commands + app.registered_groups]
    assert sorted(names) == sorted(set(names)) == sorted(registered)
    assert len(names) >= 40
    assert {"pond", "plan", "use-plan"} < set(listed["For the farmer:"])
    assert {"doctor", "model"} < set(listed["For the boat builder:"])
    assert "train" in listed["For the engineer (these print English only):"]


@pytest.mark.parametrize("columns", [80, 60, 50])
def test_no_line_is_too_long_or_cut_off(help_of, columns):
    for path, each in pages():
        text = help_of(*path, columns=columns)
        assert max(map(cell_len, text.splitlines())) <= columns, path
        wanted = [each.help, *(parameter.help or "" for parameter in each.params)]
        wanted += [subcommand.help.partition("\n\n")[0] for subcommand in getattr(each, "commands", {}).values()]
        assert [whole for whole in wanted if " ".join(whole.split()) not in " ".join(text.split())] == []


@pytest.mark.parametrize("columns", [80, 50])
def test_the_farmers_and_the_boat_builders_help_is_in_chinese(help_of, columns):
    names = [name for path, _ in pages() for name in path]
    names += ["auto", "first-fix", "full", "pyserial", "upload", "Grad-CAM", "K-means", "Label Studio", "Jerlov"]
    for path, each in pages():
        if not path or path[0] in TRANSLATED:
            text = help_of(*path, "--lang", "zh", columns=columns)
            assert max(map(cell_len, text.splitlines())) <= columns, path
            assert not re.search("^ *[，。、；：）]", text, re.MULTILINE), path
            arguments = [parameter.name for parameter in each.params if parameter.param_type_name == "argument"]
            assert english_in(text, *names, *arguments) == [], path
            assert help_of("--lang", "zh", *path, columns=columns) == text


def test_every_help_text_has_its_chinese():
    texts = list(help_texts())
    assert "Add a pond by its boundary." in texts
    assert [text for text in texts if text not in catalogue("zh")] == []


def test_the_engineers_commands_stay_in_english(help_of):
    assert help_of("--lang", "zh", "train") == help_of("train")
    assert "--lang" not in help_of("train")


def test_arguments_are_named_without_pythons_types(help_of):
    assert help_of("pond", "add").startswith("Usage: crabmap pond add [OPTIONS] NAME [BOUNDARY]\n")
    assert "\n  VIDEO...  Clips" in help_of("count")

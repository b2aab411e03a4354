"""Every message that a farmer can meet is translated.

Together these prove it: all prose in the farmer's packages is marked, and all that is marked is in the catalogue.
tests/crabmap/test_language.py and serve/test_failures.py check that it is still translatable when it is shown.
"""

import ast
import re
import runpy
from string import Formatter

import pytest

from crabcore.translation import catalogue
from crabmap.cli import help_texts
from tests.support.paths import ROOT
from tests.support.source import TRANSLATED, modules

ENGLISH_ONLY = (
    *(f"crabmap/cli/{name}.py" for name in ("engineer", "pictures", "retrain", "study")),
    "crabmap/wiring/simulate.py",
    "edge/enhance/registry.py",
    "edge/survey/benchmark.py",
)
"""What only the engineer's commands print."""
NOT_SHOWN = {
    # Errors that only a programmer can cause, or that are caught.
    "crabmap/__init__.py": "has no attribute",
    "edge/detect/backends/tensorrt/device.py": "belongs to the thread",
    "edge/detect/detections.py": "detections need xyxy",
    "edge/detect/last_layer.py": "box_weights has",
    "edge/ipc/model.py": "not a ",
    "edge/ipc/protocol.py": "nested too deeply",
    # Other programs' words.
    "crabcore/toml.py": "^[A-Z]",
    "edge/camera/source.py": "videoconvert|refused|failed|no element",
    "maps/store/backup.py": "PRAGMA|SELECT|WHERE",
    "maps/store/cache.py": "PRAGMA|SELECT|REPLACE|CREATE",
    "maps/store/database.py": "^(PRAGMA|SELECT)",
    "maps/store/live_copy.py": "PRAGMA|SELECT|FROM|WHERE|INSERT|ATTACH|ORDER BY",
    "maps/export/growth_chart.py": "^<",
    "maps/export/picture.py": "Glyph|center",
    # Keys and stored values, which have translated names.
    "crabmap/serve/feed.py": "^part ",
    "crabmap/wiring/demo.py": "Demo pond",
    "edge/enhance/two_step/reference.py": "colour step",
    "edge/live/doctor.py": "^back end$",
    "maps/density/density_map.py": "trip too short",
    "maps/export/report/charts.py": "^chart ",
    "maps/export/report/wording.py": "^amount ",
    "maps/records.py": "",
    "maps/store/write.py": " pictures$",
}
_PROSE = re.compile(r"[A-Za-z]{2,},? (a )?[a-z]{2,}")


def fields(template):
    return {(name, spec, conversion) for _, name, spec, conversion in Formatter().parse(template) if name}


def calls_of_tr(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call) and ast.unparse(node.func) == "tr"]


def unmarked_prose(tree):
    """Strings of several words, other than templates, docstrings, keys and the page's routes."""
    exempt = {call.args[0] for call in calls_of_tr(tree)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr):
            exempt.add(node.value)
        elif isinstance(node, ast.Dict):
            exempt.update(node.keys)
    texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in exempt]
    return [text for text in texts if isinstance(text, str) and _PROSE.search(text) and not text.startswith("/")]


@pytest.fixture(scope="module")
def marked():
    return runpy.run_path(ROOT / "scripts" / "update_catalogue.py")["source_messages"]()


def test_the_catalogue_has_every_message_and_no_other(marked):
    """`python scripts/update_catalogue.py` adds and removes entries."""
    assert len(marked) > 1000
    assert sorted(marked.keys() ^ catalogue("zh").keys()) == []


def test_each_translation_is_chinese_and_has_its_templates_values():
    for english, chinese in catalogue("zh").items():
        assert fields(english) == fields(chinese), english
        if _PROSE.search(re.sub(r"{.*?}", "", english)):
            assert re.search("[\u4e00-\u9fff]", chinese), english


def test_each_template_is_a_literal_and_is_given_its_values():
    """A wrong name would turn a rare error into a traceback."""
    for path, tree in modules(TRANSLATED):
        for call in calls_of_tr(tree):
            assert isinstance(call.args[0], ast.Constant), f"{path}:{call.lineno}"
            given = {keyword.arg for keyword in call.keywords}
            if given and None not in given:
                assert given == {name for name, _, _ in fields(call.args[0].value)}, f"{path}:{call.lineno}"


def test_no_prose_is_left_unmarked():
    helps = " ".join(help_texts())
    left = [
        f"{path}: {text}"
        for path, tree in modules(TRANSLATED)
        if path not in ENGLISH_ONLY
        for text in unmarked_prose(tree)
        if not (path.startswith("crabmap/cli/") and text in helps)
        and not (path in NOT_SHOWN and re.search(NOT_SHOWN[path], text))
    ]
    assert left == []


def test_unmarked_prose_is_noticed():
    source = 'raise CrabmapError(Code.POND_UNKNOWN, tr("{name}: {why}", name=name, why=f"there is no {name}"))'
    assert unmarked_prose(ast.parse(source)) == ["there is no "]


def test_the_pages_templates_hold_no_prose():
    folders = ("crabcore/templates", "crabmap/serve/templates", "maps/export/templates")
    templates = [path for folder in folders for path in (ROOT / folder).glob("*.html")]
    assert len(templates) > 15
    for path in templates:
        markup = r"{#.*?#}|{%.*?%}|{{.*?}}|<(script|style)\b.*?</\1>"
        text = re.sub(markup, "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
        text = re.sub(r"<[^>]*>|^.*: .*;.*$", "", text, flags=re.MULTILINE)  # tags, and lines of CSS
        assert not _PROSE.search(text), path.name

"""What keeps the source open to a newcomer."""

import ast
import re
from collections import Counter

from tests.support.paths import ROOT
from tests.support.source import modules

# Such a first word means that the docstring has not yet said what the class is.
_NOT_A_NOUN_PHRASE = re.compile(r"(It|Its|They|Their|Of|In|For|With|Each|Only|If|When|Where|Close|Use|Share)\b|`")


def public_classes():
    return [
        (path, node)
        for path, tree in modules()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    ]


def test_a_public_class_begins_by_saying_what_it_is():
    docstrings = {f"{path}: {node.name}": ast.get_docstring(node) for path, node in public_classes()}
    assert len(docstrings) > 300
    assert [name for name, text in docstrings.items() if not text or _NOT_A_NOUN_PHRASE.match(text)] == []


def test_no_public_class_name_is_defined_twice():
    counts = Counter(node.name for _, node in public_classes())
    assert [name for name, count in counts.items() if count > 1] == []


def test_every_folder_of_tests_mirrors_a_package():
    folders = {path.parent.relative_to(ROOT / "tests") for path in (ROOT / "tests").rglob("test_*.py")}
    assert [folder for folder in folders if folder.parts and not (ROOT / folder / "__init__.py").exists()] == []


def test_the_architecture_page_uses_names_that_are_in_the_code():
    defined = set()
    for path, tree in modules():
        defined |= set(path.removesuffix(".py").split("/"))
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                defined |= {f"{node.name}.{each.name}" for each in node.body if isinstance(each, ast.FunctionDef)}
            if isinstance(node, ast.ClassDef | ast.FunctionDef):
                defined.add(node.name)
            elif isinstance(node, ast.Assign):
                defined |= {target.id for target in node.targets if isinstance(target, ast.Name)}
    named = re.findall(r"`([A-Za-z_][\w.]*)`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert len(named) > 50
    assert sorted(set(named) - defined) == []

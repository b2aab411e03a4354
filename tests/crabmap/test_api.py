"""What `import crabmap` offers. tests/test_docs.py runs its examples."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

import crabmap

FUNCTIONS = [name for name in crabmap.__all__ if inspect.isfunction(getattr(crabmap, name))]
PACKAGES = ("crabcore", "crabmap", "edge", "firmware_bridge", "maps")


def own_classes(annotation):
    if isinstance(annotation, type) and annotation.__module__.partition(".")[0] in PACKAGES:
        yield annotation
    for inner in get_args(annotation):
        yield from own_classes(inner)


def section(function, heading):
    match = re.search(rf"^{heading}:\n((?:    .*\n?)+)", inspect.getdoc(function), re.MULTILINE)
    return match[1] if match else ""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_describes_its_arguments_its_result_and_its_errors(name):
    function = getattr(crabmap, name)
    described = re.findall(r"^    \*?(\w+): \S", section(function, "Args"), re.MULTILINE)
    assert described == list(inspect.signature(function).parameters)
    assert bool(section(function, "Returns")) == (get_type_hints(function)["return"] is not type(None))
    assert "CrabmapError: " in section(function, "Raises")


def test_the_types_that_functions_take_and_return_are_exported():
    hints = [hint for name in FUNCTIONS for hint in get_type_hints(getattr(crabmap, name)).values()]
    classes = {each for hint in hints for each in own_classes(hint)}
    assert {"DensityMap", "Pond", "SurveyReport"} < {each.__name__ for each in classes}
    assert [each for each in classes if getattr(crabmap, each.__name__, None) is not each] == []


def test_type_checkers_see_every_name():
    tree = ast.parse(Path(crabmap.__file__).read_text(encoding="utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert set(crabmap.__all__) < {alias.asname or alias.name for node in imports for alias in node.names}


def test_the_names_are_listed_before_anything_heavy_is_imported():
    script = "import crabmap, sys; print(set(crabmap.__all__) <= set(dir(crabmap)), 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "True False\n"

"""The product's own source, parsed, for the tests that hold rules about it."""

import ast
from functools import cache

from tests.support.paths import ROOT

TRANSLATED = ("crabcore", "crabmap", "edge", "firmware_bridge", "maps")
PACKAGES = (*TRANSLATED, "pondsim", "trainer")


@cache
def modules(packages=PACKAGES):
    """Each file's path from the root, and its syntax tree."""
    paths = [path for package in packages for path in sorted((ROOT / package).rglob("*.py"))]
    return [(path.relative_to(ROOT).as_posix(), ast.parse(path.read_text(encoding="utf-8"))) for path in paths]

"""Loops in C, built as crabmap is installed. `kernels` is None where there was no compiler."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

_NAME = "edge.native._kernels"
kernels: Any = import_module(_NAME) if find_spec(_NAME) else None

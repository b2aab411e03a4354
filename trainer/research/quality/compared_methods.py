"""What is compared: methods by name, and folders of ready results from closed tools."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.enhance import Enhancement
from edge.enhance.network import ENHANCERS, load_network_file
from edge.enhance.registry import METHODS
from trainer.data.duplicates import digest
from trainer.data.pairs import partners, read_partner

_WATERPAIRS = ("dcp", "udcp", "gdcp", "blurriness", "regression", "arcr", "histogram-prior", "fusion", "fu-2017")
_DOMAIN = ("gamma-up", "gamma-down", "log", "sigmoid", "auto-contrast", "clahe", "unsharp-mask", "grey-world", "ace")
GROUPS = {
    "all": tuple(name for name in METHODS if name != "none"),
    "crab-paper": ("two-step", "dcp", "ahe", "msrcp"),
    "domain-paper": (*_DOMAIN, "dcp", "cap", "msrcr", "arcr", "mlle"),
    "waterpairs": (*_WATERPAIRS, "variational-retinex"),
}
"""Each paper's methods, less those that must be trained or bought."""


@dataclass(frozen=True)
class ComparedMethod:
    """An enhancement method, or a folder of another tool's results, under its name in a comparison."""

    name: str
    enhancement: Enhancement | None = None
    ready: tuple[Path, ...] = ()
    """Or else a result for each picture."""
    seen: frozenset[str] = frozenset()

    def result(self, index: int, raw: np.ndarray, most_side_px: int | None = None) -> np.ndarray:
        return self.enhancement.build()(raw) if self.enhancement else read_partner(self.ready[index], raw, most_side_px)

    def trained_on(self, paths: Sequence[Path]) -> int:
        return sum(digest(path) in self.seen for path in paths) if self.seen else 0


def open_compared_methods(methods: Sequence[str], folders: Sequence[Path], paths: list[Path]) -> list[ComparedMethod]:
    """Open methods by name, and folders of ready results. A method that is named twice counts once."""
    found = []
    for text in (name for each in methods for name in GROUPS.get(each.lower(), [each])):
        enhancement = Enhancement.named(text)
        if enhancement.network_base64:
            seen = frozenset(load_network_file(Path(text), ENHANCERS).info.seen)
            found.append(ComparedMethod(Path(text).name, enhancement, seen=seen))
        else:
            found.append(ComparedMethod(str(enhancement), enhancement))
    found += [ComparedMethod(folder.resolve().name, ready=tuple(partners(paths, folder))) for folder in folders]
    by_name: dict[str, ComparedMethod] = {}
    for each in found:
        if by_name.setdefault(each.name, each) != each:
            raise CrabmapError(
                Code.OPTION_INVALID, f"two different things to compare are both named {each.name}; rename one"
            )
    return list(by_name.values())

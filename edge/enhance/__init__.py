"""Enhancement by name, which the boat, the trainer and `crabmap enhance` share."""

import base64
import difflib
import math
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.enhance.network import ENHANCERS, load_network_file, run_network
from edge.enhance.registry import METHODS, EnhancementMethod, StillEnhancer
from edge.enhance.registry import Enhance as Enhance
from edge.enhance.registry import Enhancer as Enhancer

_MOST_VALUE = 1000.0
_MOST_BY_ENDING = {"_window": 1.0, "_share": 1.0, "clipped_share": 0.49, "_memory": 1.0, "tiles": 64.0}


@dataclass(frozen=True)
class Enhancement:
    """A method with all its parameters, as a model file names it."""

    name: str
    revision: int
    parameters: dict[str, float]
    network_sha256: str = ""
    network_base64: str = field(default="", repr=False)
    """A learned method's whole file, so that a model file needs no other."""

    @classmethod
    def named(cls, text: str) -> "Enhancement":
        """From `name`, `name@revision`, either with `:key=value,key=value`, or a learned method's file."""
        if text.lower().endswith(".onnx"):
            file = load_network_file(Path(text), ENHANCERS)
            return cls(file.info.architecture, 1, {}, file.sha256, base64.b64encode(file.content).decode())
        name, _, changes = text.lower().partition(":")
        name, _, wanted = (re.sub(r"[\s_]+", "-", part.strip()).replace("gray", "grey") for part in name.partition("@"))
        method = _method(name)
        if wanted not in ("", *map(str, range(1, method.revision + 1))):
            raise CrabmapError(
                Code.METHOD_INVALID,
                tr(
                    "{name} has no revision {wanted}; its newest is {revision}",
                    name=name,
                    wanted=wanted,
                    revision=method.revision,
                ),
            )
        revision = int(wanted or method.revision)
        enhancement = cls(name, revision, method.defaults_at(revision) | _changes(changes, name, method))
        if changes:
            enhancement._try()
        return enhancement

    def __str__(self) -> str:
        """As `named` takes it, unless it is learned."""
        if self.network_base64:
            return self.name
        method = self._method()
        defaults = method.defaults_at(self.revision)
        name = self.name + f"@{self.revision}" * (self.revision < method.revision)
        changes = ",".join(f"{key}={value:g}" for key, value in self.parameters.items() if value != defaults[key])
        return f"{name}:{changes}" if changes else name

    def values(self) -> dict[str, float]:
        """Every parameter, also those that are newer than the file that this came from."""
        return self._method().defaults_at(self.revision) | self.parameters

    def build(self) -> Enhancer:
        if self.network_base64 and self.name in ENHANCERS and self.revision == 1:
            return StillEnhancer(partial(run_network, base64.b64decode(self.network_base64)))
        return self._method().build(**self.values())

    def build_fast(self) -> Enhance:
        """For video. Its pictures are close to those of `build`, and each may be overwritten by the next."""
        fast = None if self.network_base64 else self._method().build_fast
        return fast(**self.values()) if fast else self.build()

    def _method(self) -> EnhancementMethod:
        method = _method(self.name)
        if not 1 <= self.revision <= method.revision or not self.parameters.keys() <= method.defaults.keys():
            raise CrabmapError(
                Code.METHOD_INVALID,
                tr(
                    "this crabmap lacks revision {revision} of {name} with these parameters; upgrade it",
                    revision=self.revision,
                    name=self.name,
                ),
            )
        return method

    def _try(self) -> None:
        """Before any work, and so that no library's error reaches the user."""
        try:
            with np.errstate(divide="raise", invalid="raise"):
                self.build()(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8))
        except Exception as error:  # OpenCV's, NumPy's and scikit-image's share no narrower base
            raise CrabmapError(
                Code.METHOD_INVALID,
                tr("{self} does not work with these values: {error}", self=self, error=" ".join(str(error).split())),
            ) from error


def _method(name: str) -> EnhancementMethod:
    if name in ENHANCERS:
        raise CrabmapError(
            Code.METHOD_INVALID,
            tr("{name} must be trained first; give the file that `crabmap learn {name}` writes", name=name),
        )
    if name not in METHODS:
        near = difflib.get_close_matches(name, METHODS, 3) or ["two-step", "none"]
        raise CrabmapError(
            Code.METHOD_INVALID,
            tr(
                "there is no enhancement named {name!r}; choose from {near} and the rest in `crabmap methods`",
                name=name,
                near=", ".join(near),
            ),
        )
    return METHODS[name]


def _changes(text: str, name: str, method: EnhancementMethod) -> dict[str, float]:
    changes = {}
    for change in filter(str.strip, text.split(",")):
        key, _, value = (part.strip() for part in change.partition("="))
        if (key := key.replace("-", "_")) not in method.defaults:
            raise CrabmapError(
                Code.METHOD_INVALID,
                tr(
                    "{name} has no parameter {key!r}; it has {defaults}",
                    name=name,
                    key=key,
                    defaults=", ".join(method.defaults) or "none",
                ),
            )
        try:
            changes[key] = float(value)
        except ValueError:
            changes[key] = math.nan
        most = min([_MOST_VALUE, *(limit for ending, limit in _MOST_BY_ENDING.items() if key.endswith(ending))])
        if not (least := int(key == "tiles")) <= changes[key] <= most:
            raise CrabmapError(
                Code.METHOD_INVALID,
                tr(
                    "{name}'s {key} must be a number from {least} to {most:g}, not {value!r}",
                    name=name,
                    key=key,
                    least=least,
                    most=most,
                    value=value,
                ),
            )
    return changes

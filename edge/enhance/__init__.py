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
from crabcore.translation import Message, tr
from edge.enhance.network import ENHANCERS, load_network_file, run_network
from edge.enhance.registry import METHODS, EnhancementMethod, StillEnhancer
from edge.enhance.registry import Enhance as Enhance
from edge.enhance.registry import Enhancer as Enhancer

_MAX_VALUE = 1000.0
_MAX_BY_SUFFIX = {"_window": 1.0, "_share": 1.0, "clipped_share": 0.49, "_memory": 1.0, "tiles": 64.0}


@dataclass(frozen=True)
class Enhancement:
    """An enhancement method with all its parameters, as a model file names it."""

    name: str
    revision: int
    parameters: dict[str, float]
    network_sha256: str = ""
    network_base64: str = field(default="", repr=False)
    """A learned method's whole file, so that a model file needs no other."""

    @classmethod
    def named(cls, text: str) -> "Enhancement":
        """Parse `name` or `name@revision`, either with `:key=value,key=value`, or load a learned method's file."""
        if text.lower().endswith(".onnx"):
            file = load_network_file(Path(text), ENHANCERS)
            return cls(file.info.architecture, 1, {}, file.sha256, base64.b64encode(file.content).decode())
        full_name, _, overrides = text.lower().partition(":")
        name, _, revision_text = map(_normalise_spelling, full_name.partition("@"))
        method = _find_method(name)
        revision = _parse_revision(revision_text, name, method)
        parameters = method.defaults_at(revision) | _parse_overrides(overrides, name, method)
        enhancement = cls(name, revision, parameters)
        if overrides:
            enhancement._check_that_it_runs()
        return enhancement

    def __str__(self) -> str:
        """The text that `named` takes, unless the method is learned."""
        if self.network_base64:
            return self.name
        method = self._method()
        defaults = method.defaults_at(self.revision)
        name = f"{self.name}@{self.revision}" if self.revision < method.revision else self.name
        overrides = ",".join(f"{key}={value:g}" for key, value in self.parameters.items() if value != defaults[key])
        return f"{name}:{overrides}" if overrides else name

    def values(self) -> dict[str, float]:
        """Every parameter, also those that are newer than the file that this came from."""
        return self._method().defaults_at(self.revision) | self.parameters

    def build(self) -> Enhancer:
        if self.network_base64 and self.name in ENHANCERS and self.revision == 1:
            return StillEnhancer(partial(run_network, base64.b64decode(self.network_base64)))
        return self._method().build(**self.values())

    def build_fast(self) -> Enhance:
        """Build an enhancer for video.

        Its pictures are close to those of `build`, and each may be overwritten by the next.
        """
        fast = None if self.network_base64 else self._method().build_fast
        return fast(**self.values()) if fast else self.build()

    def _method(self) -> EnhancementMethod:
        method = _find_method(self.name)
        if not 1 <= self.revision <= method.revision or not self.parameters.keys() <= method.defaults.keys():
            message = tr(
                "this crabmap lacks revision {revision} of {method} with these parameters; upgrade it",
                revision=self.revision,
                method=self.name,
            )
            raise _invalid(message)
        return method

    def _check_that_it_runs(self) -> None:
        """Try it on a small picture before any work, so that no library's traceback reaches the user."""
        picture = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
        try:
            with np.errstate(divide="raise", invalid="raise"):
                enhance = self.build()
                enhance(picture)
        except Exception as error:  # OpenCV's, NumPy's and scikit-image's share no narrower base
            cause = error.problem if isinstance(error, CrabmapError) else " ".join(str(error).split())
            raise _invalid(tr("{method} does not work with these values: {cause}", method=self, cause=cause)) from error


def _invalid(message: Message) -> CrabmapError:
    return CrabmapError(Code.METHOD_INVALID, message)


def _normalise_spelling(text: str) -> str:
    return re.sub(r"[\s_]+", "-", text.strip()).replace("gray", "grey")


def _find_method(name: str) -> EnhancementMethod:
    if name in ENHANCERS:
        raise _invalid(
            tr("{method} must be trained first; give the file that `crabmap learn {method}` writes", method=name)
        )
    if name not in METHODS:
        suggestions = difflib.get_close_matches(name, METHODS, 3) or ["two-step", "none"]
        message = tr(
            "there is no enhancement named {name!r}; choose from {suggestions} and the rest in `crabmap methods`",
            name=name,
            suggestions=", ".join(suggestions),
        )
        raise _invalid(message)
    return METHODS[name]


def _parse_revision(text: str, name: str, method: EnhancementMethod) -> int:
    if not text:
        return method.revision
    if text not in map(str, range(1, method.revision + 1)):
        message = tr(
            "{method} has no revision {revision}; its newest is {newest}",
            method=name,
            revision=text,
            newest=method.revision,
        )
        raise _invalid(message)
    return int(text)


def _parse_overrides(text: str, name: str, method: EnhancementMethod) -> dict[str, float]:
    overrides = {}
    for assignment in filter(str.strip, text.split(",")):
        key, _, value = map(str.strip, assignment.partition("="))
        key = key.replace("-", "_")
        if not method.defaults:
            raise _invalid(tr("{method} has no parameter {key!r}; it has none", method=name, key=key))
        if key not in method.defaults:
            keys = ", ".join(method.defaults)
            raise _invalid(tr("{method} has no parameter {key!r}; it has {keys}", method=name, key=key, keys=keys))
        overrides[key] = _parse_value(value, name, key)
    return overrides


def _parse_value(text: str, name: str, key: str) -> float:
    low = 1 if key == "tiles" else 0
    high = min((limit for suffix, limit in _MAX_BY_SUFFIX.items() if key.endswith(suffix)), default=_MAX_VALUE)
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not low <= value <= high:
        message = tr(
            "{method}'s {key} must be a number from {low} to {high:g}, not {text!r}",
            method=name,
            key=key,
            low=low,
            high=high,
            text=text,
        )
        raise _invalid(message)
    return value

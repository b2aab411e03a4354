"""Which plan is current, and how much of it has gone: small files in a folder beside the store.

They are not in the store, which a reader can lock for a minute, and into which other boats' feedings are merged.
"""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import sync_folder, write_text
from crabcore.translation import tr
from crabcore.versions import refuse_newer
from maps.records import Feeding

FORMAT_VERSION = 1
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


class CurrentPlan(BaseModel):
    """The plan that the boat is to feed by, as `current.json` holds it."""

    model_config = _STRICT

    format_version: Literal[1] = 1
    turn: str = Field(default_factory=lambda: str(uuid.uuid4()))
    """An ID that is new each time that a plan is made current, also to carry on with it."""
    feeding: Feeding


class FeedAccount(BaseModel):
    """The record of how much of a ration has gone, and where on the route."""

    model_config = _STRICT

    drawn_kg: float = Field(default=0, ge=0)
    """Never less than has been commanded, since it is on the disk before the command is sent."""
    fed_m: list[tuple[float, float]] = []
    """The stretches of the route that have had their feed."""
    along_m: float = Field(default=0, ge=0)
    """How far along the route the boat was at the last draw."""
    rested_in_turn: str | None = None
    """The `CurrentPlan.turn` during which the boat was last seen at rest."""


class Ledger(BaseModel):
    """One feeding's accounts, for real and for dry runs, as its `ledger-ID.json` holds them."""

    model_config = _STRICT

    format_version: Literal[1] = 1
    since_s: float | None
    """When the plan became current, by the fixes. None until there has been one."""
    real: FeedAccount
    dry_run: FeedAccount

    def has_lapsed(self, utc_s: float, lapse_h: float) -> bool:
        return self.since_s is not None and utc_s - self.since_s > lapse_h * 3600


_Model = TypeVar("_Model", CurrentPlan, Ledger)


class FeedingFolder:
    """The folder beside a store that holds the current plan and its ledger.

    Commands write the current plan and begin its ledger. Only the loop writes to that afterwards.
    """

    def __init__(self, store: Path) -> None:
        store = store.resolve()
        self.path = store.with_name(f"{store.name}.feeding")
        self._current = self.path / "current.json"
        self._dropped = self.path / "dropped.json"

    def stamp(self) -> tuple[int, int] | None:
        """Return a cheap value that changes with the current plan, or None if there is no plan."""
        try:
            stat = self._current.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_mtime_ns

    def current(self) -> CurrentPlan | None:
        return _read(CurrentPlan, self._current) if self.stamp() else None

    def latest(self) -> CurrentPlan | None:
        """Read the plan that was last current, even if it has been dropped."""
        if current := self.current():
            return current
        return _read(CurrentPlan, self._dropped) if self._dropped.exists() else None

    def ledger(self, feeding: Feeding) -> Ledger:
        """Read a feeding's ledger. A missing one is refused as a damaged one is, and never taken for a whole ration."""
        return _read(Ledger, self._ledger_path(feeding))

    def save_ledger(self, feeding: Feeding, ledger: Ledger) -> None:
        """Write a feeding's ledger."""
        write_text(self._ledger_path(feeding), ledger.model_dump_json())

    @contextmanager
    def pending(self) -> Iterator["ActivationToken"]:
        """Hold a token while a plan is on its way to being current. A stop meanwhile removes its file, and so holds."""
        self.path.mkdir(parents=True, exist_ok=True)
        path = self.path / f"{uuid.uuid4()}.pending"
        path.touch()
        try:
            yield ActivationToken(path, self._current, self._ledger_path)
        finally:
            path.unlink(missing_ok=True)
            with suppress(OSError):  # unless it holds something
                self.path.rmdir()

    def drop(self) -> bool:
        """Drop the current plan, and any that is on its way. Return whether there was one.

        It only removes and renames, which also works on a full disk.
        """
        pending = list(self.path.glob("*.pending"))
        for path in pending:
            path.unlink(missing_ok=True)
        try:
            self._current.replace(self._dropped)
        except FileNotFoundError:
            return bool(pending)
        sync_folder(self.path)
        return True

    def save_fence(self, text: str) -> Path:
        """Save a fence that crabmap is about to replace, and return its path. The same fence gets the same name."""
        digest = sha256(text.encode()).hexdigest()[:8]
        path = self.path / f"fence-{digest}.waypoints"
        write_text(path, text)
        return path

    def _ledger_path(self, feeding: Feeding) -> Path:
        return self.path / f"ledger-{feeding.id}.json"


@dataclass(frozen=True)
class ActivationToken:
    """The right to make a plan current, which a stop takes away."""

    _path: Path
    _current: Path
    _ledger_path: Callable[[Feeding], Path]

    def check(self) -> None:
        """Raise if feeding has been stopped since the token was given."""
        if not self._path.exists():
            raise _stopped_error()

    def make_current(self, feeding: Feeding) -> None:
        try:
            with self._path.open("r+", encoding="utf-8") as file:
                file.write(CurrentPlan(feeding=feeding).model_dump_json())
                file.flush()
                os.fsync(file.fileno())
            self._path.replace(self._current)
        except FileNotFoundError:
            raise _stopped_error() from None
        sync_folder(self._path.parent)
        for path in set(self._path.parent.glob("ledger-*.json")) - {self._ledger_path(feeding)}:
            path.unlink()


def _stopped_error() -> CrabmapError:
    return CrabmapError(Code.PLAN_DROPPED, tr("feeding was stopped meanwhile, so do not start the boat"))


def _read(model: type[_Model], path: Path) -> _Model:
    try:
        content = path.read_bytes()
        refuse_newer(content, FORMAT_VERSION, tr("{path} is a feeding file", path=path))
        return model.model_validate_json(content)
    except CrabmapError as error:
        message = tr("nothing is fed, as {error}", error=error)
    except (OSError, ValidationError):
        message = tr(
            "{path} is missing or damaged, so nothing is fed; make a plan current with `crabmap use-plan`", path=path
        )
    raise CrabmapError(Code.PLAN_UNUSABLE, message)

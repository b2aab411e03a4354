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
from maps.records import Feeding

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


class CurrentPlan(BaseModel):
    model_config = _STRICT

    format_version: Literal[1] = 1
    turn: str = Field(default_factory=lambda: str(uuid.uuid4()))
    """New each time that a plan is made current, also to carry on with it."""
    feeding: Feeding


class FeedAccount(BaseModel):
    model_config = _STRICT

    drawn_kg: float = Field(default=0, ge=0)
    """Never less than has been commanded, since it is on the disk before the command is sent."""
    fed_m: list[tuple[float, float]] = []
    """The stretches of the route that have had their feed."""
    along_m: float = Field(default=0, ge=0)
    rested_in_turn: str | None = None


class Ledger(BaseModel):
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
    """Commands write the current plan and begin its ledger. Only the loop writes to that afterwards."""

    def __init__(self, store: Path) -> None:
        store = store.resolve()
        self.path = store.with_name(f"{store.name}.feeding")
        self._current = self.path / "current.json"
        self._dropped = self.path / "dropped.json"

    def stamp(self) -> tuple[int, int] | None:
        """It changes with the current plan, and is cheap. None if there is none."""
        try:
            stat = self._current.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_mtime_ns

    def current(self) -> CurrentPlan | None:
        return _read(CurrentPlan, self._current) if self.stamp() else None

    def latest(self) -> CurrentPlan | None:
        """Even if it has been dropped."""
        return self.current() or (_read(CurrentPlan, self._dropped) if self._dropped.exists() else None)

    def ledger(self, feeding: Feeding) -> Ledger:
        """One that is missing is refused as a damaged one is, and never taken for a whole ration."""
        return _read(Ledger, self._ledger_path(feeding))

    def keep(self, feeding: Feeding, ledger: Ledger) -> None:
        write_text(self._ledger_path(feeding), ledger.model_dump_json())

    @contextmanager
    def pending(self) -> Iterator["ActivationToken"]:
        """For as long as a plan is on its way to being current. A stop meanwhile takes its file, and so holds."""
        self.path.mkdir(parents=True, exist_ok=True)
        (path := self.path / f"{uuid.uuid4()}.pending").touch()
        try:
            yield ActivationToken(path, self._current, self._ledger_path)
        finally:
            path.unlink(missing_ok=True)
            with suppress(OSError):  # unless it holds something
                self.path.rmdir()

    def drop(self) -> bool:
        """Whether a plan was current, or on its way. It only removes and renames, which also works on a full disk."""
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
        """One that crabmap is about to replace. The same fence gets the same name."""
        write_text(path := self.path / f"fence-{sha256(text.encode()).hexdigest()[:8]}.waypoints", text)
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
        if not self._path.exists():
            raise _stopped()

    def make_current(self, feeding: Feeding) -> None:
        try:
            with self._path.open("r+", encoding="utf-8") as file:
                file.write(CurrentPlan(feeding=feeding).model_dump_json())
                file.flush()
                os.fsync(file.fileno())
            self._path.replace(self._current)
        except FileNotFoundError:
            raise _stopped() from None
        sync_folder(self._path.parent)
        for path in set(self._path.parent.glob("ledger-*.json")) - {self._ledger_path(feeding)}:
            path.unlink()


def _stopped() -> CrabmapError:
    return CrabmapError(Code.PLAN_DROPPED, tr("feeding was stopped meanwhile, so do not start the boat"))


def _read(kind: type[_Model], path: Path) -> _Model:
    try:
        return kind.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        why = f"{path} is missing, damaged or from a newer crabmap, so nothing is fed"
        raise CrabmapError(
            Code.PLAN_UNUSABLE, tr("{why}; make a plan current with `crabmap use-plan`", why=why)
        ) from None

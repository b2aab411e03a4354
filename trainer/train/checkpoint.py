"""All that a killed run needs to carry on."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import atomic_path
from trainer.train.distributed import ProcessGroup


@dataclass(frozen=True)
class Checkpoint:
    """The file that keeps one run's network, optimisers and history."""

    path: Path
    run: str
    """A fingerprint of the data and the settings."""

    def read(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            saved: dict[str, Any] = torch.load(self.path, "cpu")
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            raise CrabmapError(Code.FILE_UNREADABLE, f"{self.path} is damaged; delete it to start again") from error
        if saved.get("run") != self.run:
            raise CrabmapError(
                Code.OUTPUT_REFUSED,
                f"{self.path.parent} holds a run with other data or settings; "
                "repeat its command, or choose another folder",
            )
        return saved

    def restore(self, parts: Sequence[Any], group: ProcessGroup) -> dict[str, Any]:
        """Load each part's state, and return the history that was saved with them. Empty for a new run."""
        saved = group.broadcast(self.read() if group.is_leader else None)
        if saved is None:
            return {}
        for part, state in zip(parts, saved["parts"], strict=True):
            part.load_state_dict(state)
        return dict(saved["history"])

    def save(self, parts: Sequence[Any], history: dict[str, Any]) -> None:
        with atomic_path(self.path) as scratch:
            torch.save({"run": self.run, "parts": [part.state_dict() for part in parts], "history": history}, scratch)

"""Every contestant's result for every picture, made once and kept."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_filled, write_bytes, write_text
from crabcore.parallel import in_parallel
from crabcore.progress import Progress
from crabcore.versions import refuse_newer
from edge.media.images import encode, read_image
from trainer.data.duplicates import digest
from trainer.research.quality import no_reference
from trainer.research.quality.compared_methods import ComparedMethod

FORMAT_VERSION = 1
_MOST_CONTESTANTS = 40


class SelectionManifest(BaseModel):
    format_version: int = FORMAT_VERSION
    fingerprint: str
    """Of the pictures and the contestants."""
    names: list[str]


class CandidateScores(BaseModel):
    uciqe: list[float]
    uiqm: list[float]

    def p_scores(self, first: int, second: int) -> tuple[float, float]:
        """Equations 1 to 4. UIQM can be negative, so the scale is taken from its size."""
        scale = (self.uciqe[first] + self.uciqe[second]) / max(abs(self.uiqm[first]) + abs(self.uiqm[second]), 1e-9)
        return self.uciqe[first] + scale * self.uiqm[first], self.uciqe[second] + scale * self.uiqm[second]

    def better(self, first: int, second: int) -> int:
        own, other = self.p_scores(first, second)
        return first if own >= other else second


@dataclass(frozen=True)
class Candidates:
    folder: Path
    paths: list[Path]
    contestants: list[ComparedMethod]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.contestants]

    def path(self, picture: int, contestant: int) -> Path:
        return self.folder / ".candidates" / f"{picture}-{contestant}.png"

    def scores(self, picture: int) -> CandidateScores:
        return CandidateScores.model_validate_json(self._scores_path(picture).read_bytes())

    def prepare(self, progress: Progress) -> None:
        """It carries on from an earlier run, and refuses a folder that holds another selection."""
        if not 2 <= len(self.contestants) <= _MOST_CONTESTANTS:
            raise CrabmapError(
                Code.SELECTION_INVALID,
                f"give from 2 to {_MOST_CONTESTANTS} methods to choose among, not {len(self.contestants)}",
            )
        self._claim()
        lacking = [picture for picture in range(len(self.paths)) if not self._scores_path(picture).exists()]
        for done, _ in enumerate(in_parallel(self._make, lacking), 1):
            progress("Enhancing", done / len(lacking))

    def _scores_path(self, picture: int) -> Path:
        return self.folder / ".candidates" / f"{picture}.json"

    def _claim(self) -> None:
        ways = [(each.name, list(map(digest, each.ready)), _identity(each)) for each in self.contestants]
        fingerprint = hashlib.sha256(repr((list(map(digest, self.paths)), ways)).encode()).hexdigest()
        plan = SelectionManifest(fingerprint=fingerprint, names=self.names)
        path = self.folder / "selection.json"
        if not path.exists():
            refuse_filled(self.folder)
            return write_text(path, plan.model_dump_json(indent=1))
        try:
            refuse_newer(path.read_bytes(), FORMAT_VERSION, f"{path} is a selection")
            stored = SelectionManifest.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise CrabmapError(Code.SELECTION_INVALID, f"{path} is damaged") from error
        if stored != plan:
            raise CrabmapError(
                Code.SELECTION_INVALID,
                f"{self.folder} holds a selection from other pictures or methods ({', '.join(stored.names)}); "
                "repeat its command, or choose another folder",
            )

    def _make(self, picture: int) -> None:
        raw = read_image(self.paths[picture])
        scores = CandidateScores(uciqe=[], uiqm=[])
        if min(raw.shape[:2]) < 10:
            raise CrabmapError(
                Code.SELECTION_INVALID,
                f"{self.paths[picture]} is under 10 pixels on a side, which is too small to score",
            )
        for number, contestant in enumerate(self.contestants):
            write_bytes(self.path(picture, number), encode(result := contestant.result(picture, raw), ".png"))
            scores.uciqe.append(no_reference.uciqe(result))
            scores.uiqm.append(no_reference.uiqm(result)["uiqm"])
        write_text(self._scores_path(picture), scores.model_dump_json())  # last, since it marks the picture as done


def _identity(contestant: ComparedMethod) -> object:
    """What a later release will also say of it."""
    return contestant.enhancement and (contestant.enhancement.revision, contestant.enhancement.network_sha256)

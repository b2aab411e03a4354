"""Every method's result for every picture, made once and kept."""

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
_MOST_METHODS = 40


class SelectionManifest(BaseModel):
    """The file that says which pictures and methods a selection's folder is for."""

    format_version: int = FORMAT_VERSION
    fingerprint: str
    """Of the pictures and the methods."""
    names: list[str]


class CandidateScores(BaseModel):
    """The UCIQE and UIQM of each method's result for one picture."""

    uciqe: list[float]
    uiqm: list[float]

    def p_scores(self, first: int, second: int) -> tuple[float, float]:
        """Return two methods' P_Scores, by equations 1 to 4.

        UIQM can be negative, so the scale is taken from its size.
        """
        scale = (self.uciqe[first] + self.uciqe[second]) / max(abs(self.uiqm[first]) + abs(self.uiqm[second]), 1e-9)
        return self.uciqe[first] + scale * self.uiqm[first], self.uciqe[second] + scale * self.uiqm[second]

    def better(self, first: int, second: int) -> int:
        own, other = self.p_scores(first, second)
        return first if own >= other else second


@dataclass(frozen=True)
class Candidates:
    """A folder of every method's result for every picture, from which references are chosen."""

    folder: Path
    paths: list[Path]
    methods: list[ComparedMethod]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.methods]

    def path(self, picture: int, method: int) -> Path:
        return self.folder / ".candidates" / f"{picture}-{method}.png"

    def scores(self, picture: int) -> CandidateScores:
        return CandidateScores.model_validate_json(self._scores_path(picture).read_bytes())

    def prepare(self, progress: Progress) -> None:
        """Make the results that are missing. It refuses a folder that holds another selection."""
        if not 2 <= len(self.methods) <= _MOST_METHODS:
            raise CrabmapError(
                Code.OPTION_INVALID,
                f"give from 2 to {_MOST_METHODS} methods to choose among, not {len(self.methods)}",
            )
        self._claim()
        lacking = [picture for picture in range(len(self.paths)) if not self._scores_path(picture).exists()]
        for done, _ in enumerate(in_parallel(self._make, lacking), 1):
            progress("Enhancing", done / len(lacking))

    def _scores_path(self, picture: int) -> Path:
        return self.folder / ".candidates" / f"{picture}.json"

    def _claim(self) -> None:
        identities = [(each.name, list(map(digest, each.ready)), _identity(each)) for each in self.methods]
        fingerprint = hashlib.sha256(repr((list(map(digest, self.paths)), identities)).encode()).hexdigest()
        manifest = SelectionManifest(fingerprint=fingerprint, names=self.names)
        path = self.folder / "selection.json"
        if not path.exists():
            refuse_filled(self.folder)
            return write_text(path, manifest.model_dump_json(indent=1))
        try:
            refuse_newer(path.read_bytes(), FORMAT_VERSION, f"{path} is a selection")
            stored = SelectionManifest.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise CrabmapError(Code.SELECTION_INVALID, f"{path} is damaged") from error
        if stored != manifest:
            raise CrabmapError(
                Code.OUTPUT_REFUSED,
                f"{self.folder} holds a selection from other pictures or methods ({', '.join(stored.names)}); "
                "repeat its command, or choose another folder",
            )

    def _make(self, picture: int) -> None:
        raw = read_image(self.paths[picture])
        scores = CandidateScores(uciqe=[], uiqm=[])
        if min(raw.shape[:2]) < 10:
            raise CrabmapError(
                Code.DATASET_INVALID,
                f"{self.paths[picture]} is under 10 pixels on a side, which is too small to score",
            )
        for number, method in enumerate(self.methods):
            result = method.result(picture, raw)
            write_bytes(self.path(picture, number), encode(result, ".png"))
            scores.uciqe.append(no_reference.uciqe(result))
            scores.uiqm.append(no_reference.uiqm(result)["uiqm"])
        write_text(self._scores_path(picture), scores.model_dump_json())  # last, since it marks the picture as done


def _identity(method: ComparedMethod) -> object:
    """What a later release will also say of it."""
    return method.enhancement and (method.enhancement.revision, method.enhancement.network_sha256)

"""The models that are installed on a boat. One small file names the one in use, so a switch is atomic."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import write_bytes, write_text
from crabcore.translation import tr
from crabcore.versions import refuse_newer
from edge.detect.model_file import ModelFile, load_model

FORMAT_VERSION = 1
_KEPT = 5


class _Index(BaseModel):
    format_version: int = FORMAT_VERSION
    history: list[str] = Field(default_factory=list)
    """SHA-256s, with the one in use last."""


class ModelRegistry:
    """The folder of a boat's installed models, with the order in which they were installed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.engines = folder / "engines"
        self._index = folder / "installed.json"

    def current(self) -> ModelFile:
        """The starter, until another is installed."""
        return self._load(self._history())

    def current_or_earlier(self) -> tuple[ModelFile, str | None]:
        """For a boat that must count with something. Also says what was wrong, if anything."""
        try:
            return self.current(), None
        except CrabmapError as error:
            with suppress(CrabmapError):
                return self._load(self._history()[:-1]), tr("{error}; the model before it is counting", error=error)
            return load_model(), tr("{error}; the starter is counting", error=error)

    def install(self, model: ModelFile) -> None:
        history = [each for each in self._history() if each != model.sha256]
        write_bytes(self._path(model.sha256), model.content)
        kept = [*history, model.sha256][-_KEPT:]
        self._switch(kept)
        if dropped := history[: 1 - _KEPT]:
            # Models share engines: a retrained one has the starter's verifier.
            for digest in self._digests([[each] for each in dropped]) - self._digests([[], *([each] for each in kept)]):
                for path in self.engines.glob(f"{digest}-*.engine"):
                    path.unlink(missing_ok=True)
            for sha256 in dropped:
                self._path(sha256).unlink(missing_ok=True)

    def roll_back(self) -> ModelFile:
        """The file of the model that it leaves is kept."""
        if not (history := self._history()):
            raise CrabmapError(
                Code.MODEL_INVALID,
                tr("no model is installed in {folder}, so there is nothing to roll back", folder=self.folder),
            )
        model = self._load(history[:-1])
        self._switch(history[:-1])
        return model

    def _digests(self, histories: list[list[str]]) -> set[str]:
        """Of the networks of each one's last model."""
        digests: set[str] = set()
        for history in histories:
            with suppress(CrabmapError):
                digests.update(network.digest for network in self._load(history).networks)
        return digests

    def _path(self, sha256: str) -> Path:
        return self.folder / f"{sha256[:16]}.onnx"

    def _load(self, history: list[str]) -> ModelFile:
        if not history:
            return load_model()
        path = self._path(history[-1])
        if not path.is_file() or (model := load_model(path)).sha256 != history[-1]:
            raise CrabmapError(
                Code.MODEL_INVALID, tr("the installed model {path} is missing or damaged; install it again", path=path)
            )
        return model

    def _history(self) -> list[str]:
        if not self._index.exists():
            return []
        try:
            content = self._index.read_bytes()
            refuse_newer(content, FORMAT_VERSION, tr("{path} is a list of models", path=self._index))
            return _Index.model_validate_json(content).history
        except ValidationError:
            raise CrabmapError(
                Code.MODEL_INVALID, tr("{path} is damaged; delete it and install the model again", path=self._index)
            ) from None

    def _switch(self, history: list[str]) -> None:
        write_text(self._index, _Index(history=history).model_dump_json(indent=1))

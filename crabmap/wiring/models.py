"""Which model a boat's settings mean, and changing that."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from crabmap.settings import Settings, load_settings
from edge.detect.backend_manager import BackendManager
from edge.detect.backends.agreement import PROBE_PATH
from edge.detect.model_file import ModelFile, load_model
from edge.detect.registry import ModelRegistry
from edge.detect.settings import BACKENDS, DetectorSettings
from edge.media.images import read_image


def registry_beside(config: Path) -> ModelRegistry:
    return ModelRegistry(config.parent / "models")


def model_of(settings: Settings, config: Path) -> ModelFile:
    if settings.detector.model:
        return load_model(settings.detector.model, config.parent)
    return registry_beside(config).current()


def backends_for_replay(
    model: ModelFile, settings: DetectorSettings, config: Path | None
) -> AbstractContextManager[BackendManager]:
    """On the GPU if the boat has built its engine. Building one would take longer than most replays."""
    return closing(BackendManager(model, settings, registry_beside(config or Path("boat.toml")).engines, build=False))


@contextmanager
def backends_for_bench(
    model: Path | None, backend: str, threads: int | None, progress: Progress
) -> Iterator[BackendManager]:
    """In a boat's folder it shares that boat's engines. Elsewhere it leaves nothing behind."""
    if backend.lower() not in BACKENDS:
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr(
                "there is no back end named {backend!r}; choose from {backends}",
                backend=backend,
                backends=", ".join(BACKENDS),
            ),
        )
    settings = DetectorSettings.model_validate({"backend": backend.lower()})
    config = Path("boat.toml")
    with TemporaryDirectory() as scratch:
        engines = registry_beside(config).engines if config.exists() else Path(scratch)
        with closing(BackendManager(load_model(model), settings, engines, threads=threads)) as backends:
            backends.wait(progress)
            if settings.backend == "tensorrt-int8" and not backends.engine:
                raise CrabmapError(
                    Code.OPTION_INVALID, tr("tensorrt-int8 cannot be used: {fallback}", fallback=backends.fallback)
                )
            yield backends


def install(path: Path, config: Path, progress: Progress = silent) -> tuple[ModelFile, BackendManager]:
    """The model is run, and its engine built, before anything changes. The provider says on what it ran."""
    settings = _unpinned(config)
    model = load_model(path)
    installed = registry_beside(config)
    with closing(BackendManager(model, settings.detector, installed.engines)) as backends:
        backends.detector.stream()(read_image(PROBE_PATH))
        backends.wait(progress)
    installed.install(model)
    return model, backends


def roll_back(config: Path) -> ModelFile:
    _unpinned(config)
    return registry_beside(config).roll_back()


def _unpinned(config: Path) -> Settings:
    if (settings := load_settings(config)).detector.model:
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr(
                "{config} names a model under [detector], which overrides any installed; remove that line",
                config=config,
            ),
        )
    return settings

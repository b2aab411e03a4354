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
    """The model that the settings name, or else the one that is installed beside them."""
    if settings.detector.model:
        return load_model(settings.detector.model, config.parent)
    return registry_beside(config).current()


def backends_for_replay(
    model: ModelFile, settings: DetectorSettings, config: Path | None
) -> AbstractContextManager[BackendManager]:
    """The back ends for a replay. It uses the GPU only if the boat has an engine, since building one takes too long."""
    return closing(BackendManager(model, settings, registry_beside(config or Path("boat.toml")).engines, build=False))


@contextmanager
def backends_for_bench(
    model: Path | None, backend: str, threads: int | None, progress: Progress
) -> Iterator[BackendManager]:
    """The back ends for a benchmark. In a boat's folder it shares the engines, and elsewhere it leaves nothing."""
    if backend.lower() not in BACKENDS:
        names = ", ".join(BACKENDS)
        message = tr("there is no back end named {backend!r}; choose from {names}", backend=backend, names=names)
        raise CrabmapError(Code.OPTION_INVALID, message)
    settings = DetectorSettings.model_validate({"backend": backend.lower()})
    config = Path("boat.toml")
    with TemporaryDirectory() as scratch:
        engines = registry_beside(config).engines if config.exists() else Path(scratch)
        with closing(BackendManager(load_model(model), settings, engines, threads=threads)) as backends:
            backends.wait(progress)
            if settings.backend == "tensorrt-int8" and not backends.engine:
                message = tr("tensorrt-int8 cannot be used: {cause}", cause=backends.fallback)
                raise CrabmapError(Code.BACKEND_FAILED, message)
            yield backends


def install(path: Path, config: Path, progress: Progress = silent) -> tuple[ModelFile, BackendManager]:
    """Install a model, once it has run and its engine is built. The back end manager says on what it ran."""
    settings = _settings_naming_no_model(config)
    model = load_model(path)
    registry = registry_beside(config)
    with closing(BackendManager(model, settings.detector, registry.engines)) as backends:
        backends.detector.stream()(read_image(PROBE_PATH))
        backends.wait(progress)
    registry.install(model)
    return model, backends


def roll_back(config: Path) -> ModelFile:
    _settings_naming_no_model(config)
    return registry_beside(config).roll_back()


def _settings_naming_no_model(config: Path) -> Settings:
    settings = load_settings(config)
    if settings.detector.model:
        message = tr(
            "{config} names a model under [detector], which overrides any installed; remove that line", config=config
        )
        raise CrabmapError(Code.SETTINGS_INVALID, message)
    return settings

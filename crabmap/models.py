"""Which model a boat's settings mean, and changing that."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabmap.settings import Settings, load_settings
from edge.detect.backends.agreement import PROBE_PATH
from edge.detect.installed import Installed
from edge.detect.model_file import ModelFile, load_model
from edge.detect.provider import Provider
from edge.detect.settings import BACKENDS, DetectorSettings
from edge.media.images import read_image


def installed_beside(config: Path) -> Installed:
    return Installed(config.parent / "models")


def model_of(settings: Settings, config: Path) -> ModelFile:
    if settings.detector.model:
        return load_model(settings.detector.model, config.parent)
    return installed_beside(config).current()


def provider_for_replay(
    model: ModelFile, settings: DetectorSettings, config: Path | None
) -> AbstractContextManager[Provider]:
    """On the GPU if the boat has built its engine. Building one would take longer than most replays."""
    return closing(Provider(model, settings, installed_beside(config or Path("boat.toml")).engines, build=False))


@contextmanager
def provider_for_bench(model: Path | None, backend: str, threads: int | None, progress: Progress) -> Iterator[Provider]:
    """In a boat's folder it shares that boat's engines. Elsewhere it leaves nothing behind."""
    if backend.lower() not in BACKENDS:
        raise CrabmapError(f"there is no back end named {backend!r}; choose from {', '.join(BACKENDS)}")
    settings, config = DetectorSettings.model_validate({"backend": backend.lower()}), Path("boat.toml")
    with TemporaryDirectory() as scratch:
        engines = installed_beside(config).engines if config.exists() else Path(scratch)
        with closing(Provider(load_model(model), settings, engines, threads=threads)) as provider:
            provider.wait(progress)
            if settings.backend == "tensorrt-int8" and not provider.engine:
                raise CrabmapError(f"tensorrt-int8 cannot be used: {provider.fallback}")
            yield provider


def install(path: Path, config: Path, progress: Progress = silent) -> tuple[ModelFile, Provider]:
    """The model is run, and its engine built, before anything changes. The provider says on what it ran."""
    settings, model, installed = _unpinned(config), load_model(path), installed_beside(config)
    with closing(Provider(model, settings.detector, installed.engines)) as provider:
        provider.detector.stream()(read_image(PROBE_PATH))
        provider.wait(progress)
    installed.install(model)
    return model, provider


def roll_back(config: Path) -> ModelFile:
    _unpinned(config)
    return installed_beside(config).roll_back()


def _unpinned(config: Path) -> Settings:
    if (settings := load_settings(config)).detector.model:
        raise CrabmapError(f"{config} names a model under [detector], which overrides any installed; remove that line")
    return settings

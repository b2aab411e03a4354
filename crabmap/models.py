"""Which model a boat's settings mean, and changing that."""

from contextlib import closing
from pathlib import Path

from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabmap.settings import Settings, load_settings
from edge.detect.backends.agreement import PROBE_PATH
from edge.detect.detector import Detector
from edge.detect.installed import Installed
from edge.detect.model_file import ModelFile, load_model
from edge.detect.provider import Provider
from edge.media.images import read_image


def installed_beside(config: Path) -> Installed:
    return Installed(config.parent / "models")


def model_of(settings: Settings, config: Path) -> ModelFile:
    if settings.detector.model:
        return load_model(config.parent / Path(settings.detector.model).expanduser())
    return installed_beside(config).current()


def install(path: Path, config: Path, progress: Progress = silent) -> tuple[ModelFile, Provider]:
    """The model is run, and its engine built, before anything changes. The provider says on what it ran."""
    settings, model, installed = _unpinned(config), load_model(path), installed_beside(config)
    Detector(model).crab_stream()(read_image(PROBE_PATH))
    with closing(Provider(model, settings.detector, installed.engines)) as provider:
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

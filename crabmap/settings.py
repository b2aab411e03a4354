"""The settings file, `boat.toml`."""

from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.toml import read_toml, validated
from crabcore.translation import tr
from edge.camera.settings import CameraSettings
from edge.detect.settings import DetectorSettings
from edge.recording.settings import RecordingSettings
from firmware_bridge.feeder.settings import FeederSettings
from firmware_bridge.settings import GpsSettings
from maps.baiting.settings import BaitingSettings

SETTINGS_NAME = "boat.toml"


class BoatSection(BaseModel):
    """The `[boat]` section of the settings."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(default="boat", min_length=1, max_length=64)


class CommonSettings(BaseModel):
    """All of the settings but the cameras."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    boat: BoatSection = BoatSection()
    feeder: FeederSettings = FeederSettings()
    gps: GpsSettings = GpsSettings()
    detector: DetectorSettings = DetectorSettings()
    recording: RecordingSettings = RecordingSettings()
    baiting: BaitingSettings = Field(default=BaitingSettings(), validate_default=True)

    @field_validator("gps")
    @classmethod
    def _has_its_own_port(cls, gps: GpsSettings, info: ValidationInfo) -> GpsSettings:
        if gps.source and "feeder" in info.data and gps.source == info.data["feeder"].source:
            message = tr('[feeder] has the same source; for a feeder on the autopilot, set kind = "servo" there')
            raise ValueError(message)
        return gps

    @field_validator("baiting")
    @classmethod
    def _within_calibration(cls, baiting: BaitingSettings, info: ValidationInfo) -> BaitingSettings:
        """The calibration gives the feeder's rates. Those that are set can only narrow them."""
        if "feeder" not in info.data or not info.data["feeder"].calibration:
            return baiting
        points = info.data["feeder"].calibration
        least = points[0][1]
        most = points[-1][1]
        rates = {"min_kg_per_min": least, "max_kg_per_min": most}
        for key in rates.keys() & baiting.model_fields_set:
            rates[key] = min(max(getattr(baiting, key), least), most)
        return baiting.model_copy(update=rates)


class Settings(CommonSettings):
    """The whole settings file of one boat."""

    camera: list[CameraSettings] = Field(min_length=1, max_length=2)

    @field_validator("camera")
    @classmethod
    def _names_differ(cls, cameras: list[CameraSettings]) -> list[CameraSettings]:
        if len({camera.name for camera in cameras}) < len(cameras):
            raise ValueError(tr("the two cameras need different names"))
        return cameras


def load_settings(path: Path) -> Settings:
    table = read_toml(path)
    if isinstance(table.get("camera"), dict):  # [camera] for [[camera]]
        table["camera"] = [table["camera"]]
    return validated(table, Settings, path)


def load_common_settings(path: Path) -> CommonSettings:
    """Load the settings without their cameras, which a plan does not need."""
    table = read_toml(path)
    table.pop("camera", None)
    return validated(table, CommonSettings, path)


def load_baiting(path: Path) -> BaitingSettings:
    return load_common_settings(path).baiting


def find_settings(given: str | PathLike[str] | None, store: Path | None) -> Path | None:
    """The file that is given, or else the `boat.toml` beside the store or in the working folder."""
    if given is not None:
        return Path(given)
    folders = [store.parent, Path()] if store else [Path()]
    found = [folder / SETTINGS_NAME for folder in folders if (folder / SETTINGS_NAME).is_file()]
    if len({path.read_bytes() for path in found}) > 1:
        beside_store, here = found
        message = tr(
            "both {first} and ./{second} may be the boat's settings; choose one with --config",
            first=beside_store,
            second=here,
        )
        raise CrabmapError(Code.SETTINGS_INVALID, message)
    return found[0] if found else None


def template(hfov_deg: float | None) -> str:
    """The text of a new, commented settings file."""
    text = (files("crabmap") / "templates" / "boat.toml").read_text(encoding="utf-8")
    return Template(text).substitute(hfov_line="# hfov_deg = 70" if hfov_deg is None else f"hfov_deg = {hfov_deg:g}")

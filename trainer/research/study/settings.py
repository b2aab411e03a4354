"""The study file. Where a key is a list, each of its values is tried."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.toml import read_toml, validated
from edge.detect.model_file import NMS_IOU

_Value = TypeVar("_Value")
_AS_LIST = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Some = Annotated[list[_Value], _AS_LIST]
Axis = Annotated[list[_Value], Field(min_length=1), _AS_LIST]
_ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Word = Annotated[str, _ANY_CASE]
_Limit = Annotated[NonNegativeInt, BeforeValidator(lambda value: 0 if str(value).lower() == "all" else value)]
_Pair = BeforeValidator(lambda value: {"train": value, "test": value} if isinstance(value, str) else value)
_FOR_ANY_DETECTOR = {"name", "command", "size", "nms_iou"}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class DataSettings(_Table):
    """A `[[data]]` table of the study file."""

    path: str
    name: str = ""
    role: Annotated[Literal["discovery", "replication"], _ANY_CASE] | None = None
    """The first is for discovery, and the rest for replication."""
    pool_splits: bool = False
    random_split: bool = True
    classes: Some[str] = []
    domain_pattern: re.Pattern[str] | None = None
    scene_gap: PositiveInt | None = None
    train_domains: Some[str] = []
    test_domains: Some[str] = []
    most_pictures: Axis[_Limit] = [0]
    most_domains: Axis[_Limit] = [0]

    @model_validator(mode="after")
    def _agrees(self) -> "DataSettings":
        if self.train_domains and not self.test_domains:
            raise ValueError("train_domains goes with test_domains")
        if both := {name.casefold() for name in self.train_domains} & {name.casefold() for name in self.test_domains}:
            raise ValueError(f"{min(both)} is in both train_domains and test_domains")
        return self


class StudyDetectorSettings(_Table):
    """A `[[detector]]` table of the study file."""

    name: str = ""
    command: Some[str] = []
    size: str | None = None
    nms_iou: Axis[Annotated[float, Field(ge=0.05, le=1)]] = [NMS_IOU]
    network: Axis[Word] | None = None
    init: str | None = None
    box_loss: Axis[Word] = ["diou"]
    anchors: Axis[Word] = ["auto"]
    dmcl: Axis[bool] = [False]
    steps: Annotated[int, Field(ge=1, le=10**7)] | None = None
    epochs: Annotated[float, Field(gt=0, le=10**4)] | None = None
    batch: int = Field(default=16, ge=2, le=1024)
    learning_rate: Annotated[float, Field(ge=1e-6, le=1)] | None = None
    checks: int = Field(default=10, ge=0, le=1000)

    @model_validator(mode="after")
    def _agrees(self) -> "StudyDetectorSettings":
        if self.command and not self.name:
            raise ValueError("a detector with a command needs a name")
        if self.command and (unused := self.model_fields_set - _FOR_ANY_DETECTOR):
            raise ValueError(f"{min(unused)} is for crabmap's own networks; give it to the command instead")
        if self.steps and self.epochs:
            raise ValueError("give steps or epochs, not both")
        return self


class EnhancementSettings(_Table):
    """An entry of `enhancements`: the method to train with, and the one to test with."""

    train: str
    test: str


class StudySettings(_Table):
    """The whole study file."""

    folds: int = Field(default=3, ge=2, le=20)
    seeds: int = Field(default=3, ge=1, le=100)
    enhancements: Some[Annotated[EnhancementSettings, _Pair]] = Field(default=["two-step"], validate_default=True)
    random_split: Some[str] = ["raw"]
    screen: Some[str] = []
    best_by_nmss: NonNegativeInt = 0
    screen_pictures: int = Field(default=400, ge=4, le=5000)
    nmss_components: PositiveInt = 2
    data: Axis[DataSettings]
    detector: Axis[StudyDetectorSettings] = [StudyDetectorSettings()]

    @model_validator(mode="before")
    @classmethod
    def _random_split_may_be_off(cls, table: dict[str, Any]) -> dict[str, Any]:
        chosen = table.get("random_split")
        if not isinstance(chosen, bool):
            return table
        return table | {"random_split": ["raw"] if chosen else []}

    @model_validator(mode="after")
    def _agrees(self) -> "StudySettings":
        if self.best_by_nmss and not self.screen:
            raise ValueError('best_by_nmss chooses among the methods in screen; add one, such as screen = "all"')
        return self


def load_study(path: Path) -> StudySettings:
    return validated(read_toml(path), StudySettings, path)


def located(text: str, folder: Path) -> Path:
    """A path as the study file gives it: from that file's folder, and with `~` and `$VARIABLES`."""
    expanded = os.path.expandvars(text)
    path = (folder / Path(expanded).expanduser()).absolute()
    if (unset := re.search(r"\$\{?(\w+)", expanded)) and not path.exists():
        raise CrabmapError(Code.STUDY_INVALID, f"the study names {text}, but the variable {unset[1]} is not set")
    return Path(os.path.normpath(path))

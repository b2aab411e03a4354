"""crabmap's Python API. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from crabcore import VERSION as __version__
from crabcore.codes import Code
from crabcore.errors import CrabmapError

if TYPE_CHECKING:
    from crabmap.api import (
        Correction,
        CountedClip,
        CountingModel,
        CountReport,
        DensityMap,
        Detections,
        Detector,
        DetectorStream,
        DistinctCrab,
        FeedRecord,
        FieldCheck,
        Interval,
        Leg,
        LocalPlane,
        MapCells,
        Plan,
        Pond,
        Progress,
        SurveyReport,
        add_pond,
        count,
        detect,
        enhance,
        export,
        export_plan,
        open_detector,
        plan,
        read_image,
        read_map,
        replay,
        replay_recordings,
    )

__all__ = [
    "Code",
    "Correction",
    "CountReport",
    "CountedClip",
    "CountingModel",
    "CrabmapError",
    "DensityMap",
    "Detections",
    "Detector",
    "DetectorStream",
    "DistinctCrab",
    "FeedRecord",
    "FieldCheck",
    "Interval",
    "Leg",
    "LocalPlane",
    "MapCells",
    "Plan",
    "Pond",
    "Progress",
    "SurveyReport",
    "__version__",
    "add_pond",
    "count",
    "detect",
    "enhance",
    "export",
    "export_plan",
    "open_detector",
    "plan",
    "read_image",
    "read_map",
    "replay",
    "replay_recordings",
]


def __getattr__(name: str) -> Any:
    # On first use, so that `crabmap --help` imports nothing heavy.
    if name in __all__:
        return getattr(import_module("crabmap.api"), name)
    raise AttributeError(f"module 'crabmap' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

"""crabmap's Python API. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from crabcore import VERSION as __version__
from crabcore.codes import Code
from crabcore.errors import CrabmapError

if TYPE_CHECKING:
    from crabmap.api import (
        BackupSummary,
        Correction,
        CountedClip,
        CountingModel,
        CountReport,
        DensityMap,
        Detections,
        Detector,
        DetectorStream,
        DistinctCrab,
        EntryKind,
        FarmReport,
        FarmRound,
        FeedRecord,
        FieldCheck,
        Interval,
        Leg,
        LocalPlane,
        MapCells,
        Plan,
        Pond,
        PondEntry,
        PondImport,
        PondStatus,
        Progress,
        SurveyReport,
        add_pond,
        back_up,
        count,
        detect,
        enhance,
        export,
        export_plan,
        import_ponds,
        log_entries,
        open_detector,
        plan,
        plan_all,
        read_image,
        read_map,
        read_status,
        replay,
        replay_recordings,
        write_report,
    )

__all__ = [
    "BackupSummary",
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
    "EntryKind",
    "FarmReport",
    "FarmRound",
    "FeedRecord",
    "FieldCheck",
    "Interval",
    "Leg",
    "LocalPlane",
    "MapCells",
    "Plan",
    "Pond",
    "PondEntry",
    "PondImport",
    "PondStatus",
    "Progress",
    "SurveyReport",
    "__version__",
    "add_pond",
    "back_up",
    "count",
    "detect",
    "enhance",
    "export",
    "export_plan",
    "import_ponds",
    "log_entries",
    "open_detector",
    "plan",
    "plan_all",
    "read_image",
    "read_map",
    "read_status",
    "replay",
    "replay_recordings",
    "write_report",
]


def __getattr__(name: str) -> Any:
    # On first use, so that `crabmap --help` imports nothing heavy.
    if name in __all__:
        return getattr(import_module("crabmap.api"), name)
    raise AttributeError(f"module 'crabmap' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

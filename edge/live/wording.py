"""Translatable names for what the status and the doctor report. It is quick to import."""

from crabcore.translation import tr
from edge.ipc.status import FixStatus
from firmware_bridge.readings import FixQuality

_PARTS = {
    "autopilot": tr("autopilot"),
    "back end": tr("back end"),
    "clock": tr("clock"),
    "detector": tr("detector"),
    "disk": tr("disk"),
    "feeder": tr("feeder"),
    "feeding": tr("feeding"),
    "fix": tr("fix"),
    "model": tr("model"),
    "plan": tr("plan"),
    "recording": tr("recording"),
    "speed": tr("speed"),
    "store": tr("store"),
    "usb": tr("usb"),
}
_QUALITIES = {
    FixQuality.ESTIMATED: tr("estimated"),
    FixQuality.STANDALONE: tr("standalone"),
    FixQuality.DIFFERENTIAL: tr("differential"),
    FixQuality.RTK_FLOAT: tr("rtk-float"),
    FixQuality.RTK_FIXED: tr("rtk-fixed"),
}


def describe_part(part: str) -> str:
    """The name of a part, such as "fix" or "camera port", as a message."""
    kind, _, camera = part.partition(" ")
    if kind == "camera":
        return tr("camera {name}", name=camera)
    if kind == "water":
        return tr("water {name}", name=camera)
    return _PARTS.get(part, part)


def describe_fix(fix: FixStatus) -> str:
    return tr("{quality} at {lat:.6f}, {lon:.6f}", quality=_QUALITIES[fix.quality], lat=fix.lat, lon=fix.lon)


def describe_backend(name: str, fallback: str | None) -> str:
    return tr("{backend}, as {reason}", backend=name, reason=fallback) if fallback else name

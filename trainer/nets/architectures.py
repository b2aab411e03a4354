"""Every network by name: the crab paper's six, and the slim one."""

from dataclasses import dataclass

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.nets.darknet import CspDarknet, Darknet53
from trainer.nets.lcnet import LcNet
from trainer.nets.mobilenet import MobileNetV3Small
from trainer.nets.necks import Channels, FpnNeck, PanNeck
from trainer.nets.shufflenet import ShuffleNetV2

FULL = "shufflenetv2-yolov5s"
SLIM = "shufflenetv2-yolov5-slim"
_YOLOV5S = (128, 256, 512)


@dataclass(frozen=True)
class Architecture:
    """A network's backbone, neck and widths."""

    backbone: type[ShuffleNetV2 | Darknet53 | CspDarknet | MobileNetV3Small | LcNet]
    neck: type[PanNeck | FpnNeck]
    channels: Channels
    """Of the neck. Their halves are multiples of 16, which fill a CPU's vectors."""
    published: tuple[float, float] | None = None
    """Millions of parameters and GFLOPs at 640×640, in the crab paper's Table 3."""


ARCHITECTURES = {
    SLIM: Architecture(ShuffleNetV2, PanNeck, (64, 96, 128)),
    FULL: Architecture(ShuffleNetV2, PanNeck, _YOLOV5S, (3.20, 5.9)),
    "yolov5s": Architecture(CspDarknet, PanNeck, _YOLOV5S, (7.04, 16.0)),
    "mobilenetv3-yolov5s": Architecture(MobileNetV3Small, PanNeck, _YOLOV5S, (3.56, 6.4)),
    "pplcnet-yolov5s": Architecture(LcNet, PanNeck, _YOLOV5S, (13.42, 24.9)),
    "yolov3": Architecture(Darknet53, FpnNeck, (256, 512, 1024), (61.55, 155.3)),
    "shufflenetv2-yolov3": Architecture(ShuffleNetV2, FpnNeck, _YOLOV5S, (5.53, 9.2)),
}
_SHORT_NAMES = {SLIM: "slim", FULL: "full"}


def short_name(architecture: str) -> str:
    return _SHORT_NAMES.get(architecture, architecture)


def architecture_named(name: str) -> str:
    for each in ARCHITECTURES:
        if name.strip().lower() in (each, short_name(each)):
            return each
    raise CrabmapError(
        Code.OPTION_INVALID,
        f"there is no network named {name!r}; choose from {', '.join(map(short_name, ARCHITECTURES))}",
    )

"""The backbones of YOLOv3 (Redmon and Farhadi, 2018) and of YOLOv5s."""

from torch import nn

from trainer.nets.blocks import C3, Residual, StagedBackbone, conv


class Darknet53(StagedBackbone):
    """YOLOv3's backbone."""

    channels = (256, 512, 1024)

    def __init__(self) -> None:
        stages = [
            nn.Sequential(conv(width // 2, width, 3, 2), *(Residual(width, width // 2) for _ in range(repeats)))
            for width, repeats in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4))
        ]
        super().__init__(conv(3, 32, 3), *stages)


class CspDarknet(StagedBackbone):
    """YOLOv5s's backbone."""

    channels = (128, 256, 512)

    def __init__(self) -> None:
        stages = [
            nn.Sequential(conv(width // 2, width, 3, 2), C3(width, width, repeats))
            for width, repeats in ((64, 1), (128, 2), (256, 3), (512, 1))
        ]
        super().__init__(conv(3, 32, 6, 2), *stages)

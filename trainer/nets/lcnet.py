"""The PP-LCNet ×1.0 backbone (Cui et al., 2021)."""

from torch import nn

from trainer.nets.blocks import SqueezeExcite, StagedBackbone, conv

# Per stage, its width and each block's kernel.
_STAGES = ((32, (3,)), (64, (3, 3)), (128, (3, 3)), (256, (3, 5, 5, 5, 5, 5)), (512, (5, 5)))


def _separable(inputs: int, outputs: int, kernel: int, stride: int, excites: bool) -> nn.Sequential:
    layers: list[nn.Module] = [conv(inputs, inputs, kernel, stride, inputs, nn.Hardswish)]
    if excites:
        layers.append(SqueezeExcite(inputs, inputs // 4))
    layers.append(conv(inputs, outputs, activation=nn.Hardswish))
    return nn.Sequential(*layers)


class LcNet(StagedBackbone):
    """The PP-LCNet ×1.0 backbone."""

    channels = (128, 256, 512)

    def __init__(self) -> None:
        stages = [conv(3, 16, 3, 2, activation=nn.Hardswish)]
        for number, (width, (first, *rest)) in enumerate(_STAGES):
            last = number == len(_STAGES) - 1
            opening = _separable(width // 2, width, first, 2 if number else 1, last)
            stages.append(nn.Sequential(opening, *(_separable(width, width, kernel, 1, last) for kernel in rest)))
        super().__init__(*stages)

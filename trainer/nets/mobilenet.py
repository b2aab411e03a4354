"""MobileNetV3-small's features (Howard et al., 2019). Layers are named as in timm's weight files."""

from torch import Tensor, nn

from trainer.nets.blocks import Scales, SqueezeExcite

MOBILENET = "timm/mobilenetv3_small_100.lamb_in1k"
# Per stage, each block's expanded width, output width, kernel, stride and squeezed width.
_STAGES = (
    ((16, 16, 3, 2, 8),),
    ((72, 24, 3, 2, 0), (88, 24, 3, 1, 0)),
    ((96, 40, 5, 2, 24), (240, 40, 5, 1, 64), (240, 40, 5, 1, 64)),
    ((120, 48, 5, 1, 32), (144, 48, 5, 1, 40)),
    ((288, 96, 5, 2, 72), (576, 96, 5, 1, 144), (576, 96, 5, 1, 144)),
)


class _Block(nn.Sequential):
    def __init__(self, inputs: int, shape: tuple[int, ...], activation: nn.Module) -> None:
        super().__init__()
        wide, outputs, kernel, stride, squeezed = shape
        self._adds_input = stride == 1 and inputs == outputs
        convolutions: dict[str, nn.Module] = {}
        if wide > inputs:
            convolutions["conv_pw"] = nn.Conv2d(inputs, wide, 1, bias=False)
        convolutions["conv_dw"] = nn.Conv2d(wide, wide, kernel, stride, kernel // 2, groups=wide, bias=False)
        for number, (name, convolution) in enumerate(convolutions.items(), 1):
            self.add_module(name, convolution)
            self.add_module(f"bn{number}", nn.BatchNorm2d(wide))
            self.add_module(f"act{number}", activation)
        if squeezed:
            self.add_module("se", SqueezeExcite(wide, squeezed))
        self.add_module("conv_pwl" if wide > inputs else "conv_pw", nn.Conv2d(wide, outputs, 1, bias=False))
        self.add_module(f"bn{len(convolutions) + 1}", nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x) if self._adds_input else super().forward(x)


class MobileNetV3Small(nn.Module):
    """The MobileNetV3-small backbone."""

    channels = (24, 48, 96)

    def __init__(self) -> None:
        super().__init__()
        self.conv_stem = nn.Conv2d(3, 16, 3, 2, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(16)
        self.blocks = nn.ModuleList()
        width = 16
        for index, shapes in enumerate(_STAGES):
            stage = nn.Sequential()
            self.blocks.append(stage)
            for shape in shapes:
                stage.append(_Block(width, shape, nn.ReLU() if index < 2 else nn.Hardswish()))
                width = shape[1]

    def forward(self, x: Tensor) -> Scales:
        """timm's weights want the picture normalised as for ImageNet."""
        x = nn.functional.hardswish(self.bn1(self.conv_stem(x)))
        features = []
        for stage in self.blocks:
            x = stage(x)
            features.append(x)
        return features[1], features[3], features[4]


def pretrained_mobilenet() -> MobileNetV3Small:
    """Download timm's ImageNet weights, and return the backbone with them."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    net = MobileNetV3Small()
    weights = load_file(hf_hub_download(MOBILENET, "model.safetensors"))
    net.load_state_dict({name: weights[name] for name in net.state_dict()})
    return net

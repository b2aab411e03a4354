"""Each network with its losses. A task takes a batch of source pictures, and a batch of what they should become."""

import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss, mse_loss

from trainer.research.learn.enhancers import FunieGenerator, Gcanet
from trainer.research.learn.synthesisers import CycleGenerator, WaterGenerator


class PatchDiscriminator(nn.Sequential):
    """A PatchGAN discriminator, with least-squares losses."""

    def __init__(self, inputs: int, width: int) -> None:
        widths = [inputs, width // 2, width, 2 * width]
        layers = list[nn.Module]()
        for n in range(3):
            layers += [
                nn.utils.parametrizations.spectral_norm(nn.Conv2d(widths[n], widths[n + 1], 4, 2, 1)),
                nn.LeakyReLU(0.2),
            ]
        super().__init__(*layers, nn.Conv2d(widths[-1], 1, 3, padding=1))

    def loss_towards(self, pictures: Tensor, label: float) -> Tensor:
        return (self(4 * pictures - 2).float() - label).square().mean()

    def discriminator_loss(self, real: Tensor, made: Tensor) -> Tensor:
        return (self.loss_towards(real, 1) + self.loss_towards(made.detach(), 0)) / 2


class LearningTask(nn.Module):
    """A generator with the other networks and the losses that train it."""

    paired: bool
    rate: float
    generator: nn.Module
    """What is kept."""

    def parameter_groups(self) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
        """The generators' weights and the critics'. `forward` gives a loss for each."""
        critics = [
            weight for part in self.children() if isinstance(part, PatchDiscriminator) for weight in part.parameters()
        ]
        return [weight for weight in self.parameters() if weight not in set(critics)], critics


class GcanetTask(LearningTask):
    """GCANet, trained on pairs by mean squared error."""

    paired = True
    rate = 1e-3

    def __init__(self, width: int) -> None:
        super().__init__()
        self.generator = Gcanet(width)

    def forward(self, source: Tensor, target: Tensor) -> tuple[Tensor, None]:
        return mse_loss(self.generator(source).float(), target), None


class FunieTask(LearningTask):
    """FUnIE-GAN, trained on pairs.

    Departure: there is no content loss, which would need VGG-19's weights.
    """

    paired = True
    rate = 3e-4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.generator = FunieGenerator(width)
        self.critic = PatchDiscriminator(6, width)

    def forward(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        made = self.generator(source).float()
        critic = self.critic
        real = torch.cat([source, target], 1)
        fake = torch.cat([source, made], 1)
        return critic.loss_towards(fake, 1) + 14 * l1_loss(made, target), critic.discriminator_loss(
            real, fake
        )  # 7, from −1 to 1


class CycleGanTask(LearningTask):
    """CycleGAN, trained on unpaired sets: a generator and a discriminator for each direction."""

    paired = False
    rate = 3e-4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.generator = CycleGenerator(width)
        self.back = CycleGenerator(width)
        self.of_wet = PatchDiscriminator(3, width)
        self.of_dry = PatchDiscriminator(3, width)

    def forward(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        clear = source[:, :3]
        of_wet = self.of_wet
        of_dry = self.of_dry
        wet = self.generator(clear).float()
        dry = self.back(target).float()
        cycle = l1_loss(self.back(wet).float(), clear) + l1_loss(self.generator(dry).float(), target)
        loss = of_wet.loss_towards(wet, 1) + of_dry.loss_towards(dry, 1) + 10 * cycle
        return loss, of_wet.discriminator_loss(target, wet) + of_dry.discriminator_loss(clear, dry)


class WaterGanTask(LearningTask):
    """WaterGAN, trained on unpaired sets."""

    paired = False
    rate = 1e-3

    def __init__(self, width: int) -> None:
        super().__init__()
        self.generator = WaterGenerator(width)
        self.critic = PatchDiscriminator(3, width)

    def forward(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        made = self.generator(source).float()
        critic = self.critic
        return critic.loss_towards(made, 1), critic.discriminator_loss(target, made)


TASKS: dict[str, type[GcanetTask | FunieTask | CycleGanTask | WaterGanTask]] = {
    "gcanet": GcanetTask,
    "funie-gan": FunieTask,
    "cyclegan": CycleGanTask,
    "watergan": WaterGanTask,
}

import numpy as np
import pytest
import torch

from edge.detect.model_file import load_model
from edge.media.images import read_image, write_image
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_boxes
from pondsim.world import PondSettings
from tests.support.cli import run
from trainer.evaluate.attention import attend
from trainer.train.dmcl import contrast, in_each_others_water, mixed_features
from trainer.train.loss import iou_and_diou, iou_and_giou


@pytest.mark.parametrize(
    ("other", "giou"),
    [([0, 0, 4, 4], 1), ([2, 2, 6, 6], 4 / 28 - 8 / 36), ([8, 0, 12, 4], -1 / 3), ([1, 1, 3, 3], 1 / 4)],
)
def test_giou_by_hand(other, giou):
    assert iou_and_giou(torch.tensor([0.0, 0, 4, 4]), torch.tensor(other).float())[1] == pytest.approx(giou, abs=1e-6)


def test_only_diou_tells_where_a_box_lies_inside_another():
    outer, inner = torch.tensor([0.0, 0, 8, 8]), torch.tensor([[3.0, 3, 5, 5], [0, 0, 2, 2]])
    giou, diou = iou_and_giou(outer, inner)[1], iou_and_diou(outer, inner)[1]
    assert giou[0] == giou[1]
    assert diou[0] > diou[1]


def test_a_tile_takes_anothers_colours_and_keeps_its_own_shapes():
    torch.manual_seed(0)
    mixes, means = 0.05 * (torch.eye(3) + 0.3 * torch.rand(3, 3, 3)), 0.35 + 0.3 * torch.rand(3, 3, 1)
    batch = (mixes @ torch.randn(3, 3, 256) + means).reshape(3, 3, 16, 16)
    restyled, before = in_each_others_water(batch).flatten(2), batch.flatten(2)
    torch.testing.assert_close(restyled[1].mean(1), before[0].mean(1))
    torch.testing.assert_close(restyled[1].cov(), before[0].cov())
    assert torch.stack([restyled[1].sum(0), before[1].sum(0)]).corrcoef()[0, 1] > 0.95
    assert in_each_others_water(torch.full((2, 3, 8, 8), 0.4)).isfinite().all()


def test_the_contrast_pulls_only_on_the_places_that_differ_most():
    torch.manual_seed(0)
    own = torch.rand(1, 8, 8, 8, requires_grad=True)
    other = own.detach() + 0.01 * torch.rand(1, 8, 8, 8)
    assert contrast(own, other) == 0
    other[..., :2, :2] *= -1
    contrast(own, other).backward()
    assert own.grad.abs().sum(1)[0].nonzero().tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]


def test_mixed_features_lie_between_the_two_views():
    batch = torch.rand(4, 3, 8, 8) * torch.rand(4, 3, 1, 1)
    (mixed, _, _), _ = mixed_features(lambda x: (x, x, x), batch, np.random.default_rng(0))
    shares = ((mixed - batch) * (step := in_each_others_water(batch) - batch)).sum((1, 2, 3)) / step.square().sum(
        (1, 2, 3)
    )
    torch.testing.assert_close(mixed, batch + shares[:, None, None, None] * step)
    assert 0 < shares.min() < shares.max() < 1


def test_grad_cam_is_hottest_on_a_crab(tmp_path):
    pond = PondSettings(crabs_per_m2=3, clustered_share=0, weed_share=0)
    trip = Trip(Scenario(1, pond, BoatSettings(stops=0), fps=1, max_duration_s=6))
    boxes, time_s = max(
        ((true_boxes(trip.view(Camera(), t), t)[0], t) for t in trip.frame_times_s), key=lambda b: len(b[0])
    )
    frame = Renderer(trip).frame(Camera(), time_s)
    seen = attend(load_model(), frame)
    inside = np.zeros(seen.heat.shape, bool)
    for left, top, right, bottom in (boxes * seen.heat.shape[1] / frame.shape[1]).clip(0).astype(int):
        inside[top:bottom, left:right] = True
    assert len(seen.found) and inside.flat[seen.heat.argmax()]
    assert seen.heat[inside].mean() > 3 * seen.heat[~inside].mean()

    write_image(tmp_path / "螃蟹.png", frame)
    run("explain", tmp_path / "螃蟹.png", "--out", tmp_path / "cam.png", "--method", "none", "--method", "two-step")
    assert read_image(tmp_path / "cam.png").std() > 20

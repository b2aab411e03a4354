import pytest

from edge.detect.model_file import load_model
from tests.support.datasets import as_yolo, shots, small_starter
from trainer.train.recipe import Recipe
from trainer.train.run import train


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """Two classes, in eight train and five val videos."""
    return as_yolo(tmp_path_factory.mktemp("shapes"), shots(videos=13, val_videos=5, classes=2))


@pytest.fixture(scope="session")
def init(tmp_path_factory):
    return small_starter(tmp_path_factory.mktemp("init") / "small.onnx")


@pytest.fixture(scope="session")
def trained(shapes, init, tmp_path_factory):
    return train([shapes], tmp_path_factory.mktemp("run"), Recipe(steps=120, small_tiles=4), load_model(init))

"""The small networks behind the chance of detection. `scripts/fit_chance.py` writes their file."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from edge.detect.model_file import Detectability

FITTED_PATH = Path(__file__).with_name("fitted.json")


class Perceptron(BaseModel):
    """A network of one hidden layer, from named inputs to one number."""

    inputs: list[str]
    means: list[float]
    scales: list[float]
    weights: list[list[float]]
    biases: list[float]
    output_weights: list[float]
    output_bias: float

    def __call__(self, values: Mapping[str, np.ndarray | float]) -> np.ndarray:
        """The first input sets the shape, and the others are broadcast to it."""
        stacked = np.empty((len(self.inputs), *np.shape(values[self.inputs[0]])), np.float32)
        for index, name in enumerate(self.inputs):
            stacked[index] = values[name]
        weights, biases, output_weights = self._layers
        hidden = weights @ stacked.reshape(len(stacked), -1) + biases
        softplus = np.log1p(np.exp(np.minimum(hidden, 60)))
        return np.asarray((output_weights @ softplus + np.float32(self.output_bias)).reshape(stacked.shape[1:]))

    @cached_property
    def _layers(self) -> list[np.ndarray]:
        """With the inputs' scaling folded in."""
        weights = np.divide(self.weights, self.scales)
        biases = self.biases - weights @ self.means
        return [np.asarray(each, np.float32) for each in (weights, biases[:, None], self.output_weights)]


class FittedNetworks(BaseModel):
    """The fitted networks and calibrations behind the chance of detection."""

    weed: Perceptron
    """The log odds that a block is under weed."""
    exposure: Perceptron
    """The log odds that the default starter counts a crab from one full look at a block."""
    optical_depth: Perceptron
    """Of the water between the camera and a block."""
    starters: dict[str, Detectability]
    """By the first 16 digits of a file's SHA-256."""


FITTED = FittedNetworks.model_validate_json(FITTED_PATH.read_bytes())

"""The verifier's last layer: two regressions, which can be refitted with NumPy and SciPy alone."""

from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, model_validator

_LEAST_SCORE = 1e-4
_SHAPE_INPUTS = 3
_BOX_STEP = 1e-4
_MOST_SHIFT = 0.45


def log_odds(probabilities: np.ndarray | float) -> np.ndarray:
    held = np.clip(probabilities, _LEAST_SCORE, 1 - _LEAST_SCORE)
    return np.asarray(np.log(held / (1 - held)))


def sigmoid(logits: np.ndarray | float) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(np.divide(logits, 2)))


class LastLayer(BaseModel):
    """The verifier's last layer for one class.

    It gives the log odds that a box is on an animal, from its crop's features and the detector's score.
    It also moves the box's sides to where the features put the animal's.
    """

    model_config = ConfigDict(frozen=True)

    weights: list[FiniteFloat]
    score_weight: FiniteFloat = 1.0
    """On the log odds of the detector's score."""
    bias: FiniteFloat = 0.0
    box_weights: list[tuple[int, int, int, int]] = []
    """A row for each of `_box_inputs`, in `_BOX_STEP`s of the box's longer side. With none, boxes stay as they are."""

    @model_validator(mode="after")
    def _rows_fit(self) -> "LastLayer":
        if len(self.box_weights) not in (0, len(self.weights) + _SHAPE_INPUTS):
            raise ValueError("box_weights has the wrong number of rows")
        return self

    @cached_property
    def _box_matrix(self) -> np.ndarray:
        rows = self.box_weights or np.zeros((len(self.weights) + _SHAPE_INPUTS, 4))
        return _BOX_STEP * np.array(rows)

    def logits(self, features: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.asarray(features @ self.weights + self.score_weight * log_odds(scores) + self.bias)

    def boxes(self, features: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
        """In pixels. A side moves by less than half of the box, so none can pass its opposite."""
        sides_px = np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)
        shifts_px = _box_inputs(features, xyxy) @ self._box_matrix * sides_px.max(axis=1, keepdims=True, initial=0)
        return np.asarray(xyxy + shifts_px.clip(-_MOST_SHIFT * sides_px, _MOST_SHIFT * sides_px))

    def refitted_boxes(
        self, features: np.ndarray, xyxy: np.ndarray, true_xyxy: np.ndarray, stiffness: float
    ) -> "LastLayer":
        """By ridge regression, from boxes in pixels that lie near the true ones."""
        inputs = _box_inputs(features, xyxy)
        longer_px = (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1, keepdims=True, initial=0)
        errors = (true_xyxy - xyxy) / longer_px - inputs @ self._box_matrix
        change = np.linalg.solve(inputs.T @ inputs + stiffness * np.eye(inputs.shape[1]), inputs.T @ errors)
        return self._with(box_weights=np.round((self._box_matrix + change) / _BOX_STEP).tolist())

    def _with(self, **changes: object) -> "LastLayer":
        return LastLayer.model_validate(self.model_dump() | changes)

    def refitted(
        self, features: np.ndarray, right: np.ndarray, stiffness: float, counts: np.ndarray | None = None
    ) -> "LastLayer":
        """New weights, held towards these by `stiffness`. Each example stands for its `counts`. Calibrate it next.

        The detector's score is left out, since it flatters the pictures that the detector learned from.
        """
        prior = np.append(self.weights, self.bias)
        pulls = np.append(np.full(len(self.weights), stiffness), 1e-3)
        middle = features.mean(axis=0) if len(features) else np.zeros(len(self.weights))  # centred, it converges sooner
        prior[-1] += middle @ self.weights
        inputs = np.column_stack([features - middle, np.ones(len(right))])
        *weights, bias = _regression(inputs, right, prior, pulls, counts)
        bias -= float(middle @ weights)
        return self._with(weights=weights, bias=bias)

    def calibrated(
        self, features: np.ndarray, scores: np.ndarray, right: np.ndarray, counts: np.ndarray | None = None
    ) -> "LastLayer":
        """Platt's scaling of both stages, on boxes that neither has learned from. A few boxes change little."""
        inputs = np.column_stack([features @ self.weights, log_odds(scores), np.ones(len(right))])
        prior = np.array([1, self.score_weight, self.bias])
        gain, score_weight, bias = _regression(inputs, right, prior, np.array([2, 2, 0.1]), counts)
        return self.scaled(gain, score_weight, bias)

    def scaled(self, gain: float, score_weight: float, bias: float) -> "LastLayer":
        weights = [float(f"{gain * weight:.3g}") for weight in self.weights]  # more digits would only swell the file
        return self._with(weights=weights, score_weight=score_weight, bias=bias)


def _box_inputs(features: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """A square crop does not show the box's own shape. That and the constant are large, so that a ridge spares them."""
    sides = xyxy[:, 2:] - xyxy[:, :2]
    return np.column_stack([features, 20 * sides / sides.max(axis=1, keepdims=True, initial=0), np.full(len(xyxy), 10)])


def _regression(
    inputs: np.ndarray, right: np.ndarray, prior: np.ndarray, pulls: np.ndarray, counts: np.ndarray | None
) -> list[float]:
    """The most likely coefficients under a Gaussian prior, whose precisions are `pulls`."""
    from scipy.optimize import minimize

    counts = np.ones(len(right)) if counts is None else counts

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ coefficients
        off = coefficients - prior
        value = counts @ (np.logaddexp(0, logits) - right * logits) + pulls @ off**2 / 2
        return value, (counts * (sigmoid(logits) - right)) @ inputs + pulls * off

    return list(minimize(loss, prior, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x.tolist())

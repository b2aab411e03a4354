"""The verifier's last layer: a logistic regression, which can be refitted with NumPy and SciPy alone."""

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat

_LEAST_SCORE = 1e-4


def log_odds(probabilities: np.ndarray | float) -> np.ndarray:
    held = np.clip(probabilities, _LEAST_SCORE, 1 - _LEAST_SCORE)
    return np.asarray(np.log(held / (1 - held)))


def sigmoid(logits: np.ndarray | float) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(np.divide(logits, 2)))


class LastLayer(BaseModel):
    """The log odds that a box fits an animal of one class, from its crop's features and the detector's score."""

    model_config = ConfigDict(frozen=True)

    weights: list[FiniteFloat]
    score_weight: FiniteFloat = 1.0
    """On the log odds of the detector's score."""
    bias: FiniteFloat = 0.0

    def logits(self, features: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.asarray(features @ self.weights + self.score_weight * log_odds(scores) + self.bias)

    def refitted(
        self, features: np.ndarray, right: np.ndarray, stiffness: float, counts: np.ndarray | None = None
    ) -> "LastLayer":
        """New weights, held towards these by `stiffness`. Each example stands for its `counts`. Calibrate it next.

        The detector's score is left out, since it flatters the pictures that the detector learned from.
        """
        prior, pulls = np.append(self.weights, self.bias), np.append(np.full(len(self.weights), stiffness), 1e-3)
        *weights, bias = _regression(np.column_stack([features, np.ones(len(right))]), right, prior, pulls, counts)
        return LastLayer(weights=weights, score_weight=self.score_weight, bias=bias)

    def calibrated(
        self, features: np.ndarray, scores: np.ndarray, right: np.ndarray, counts: np.ndarray | None = None
    ) -> "LastLayer":
        """Platt's scaling of both stages, on boxes that neither has learned from. A few boxes change little."""
        inputs = np.column_stack([features @ self.weights, log_odds(scores), np.ones(len(right))])
        prior = np.array([1, self.score_weight, self.bias])
        gain, score_weight, bias = _regression(inputs, right, prior, np.array([2, 2, 0.1]), counts)
        weights = [float(f"{gain * weight:.5g}") for weight in self.weights]
        return LastLayer(weights=weights, score_weight=score_weight, bias=bias)


def _regression(
    inputs: np.ndarray, right: np.ndarray, prior: np.ndarray, pulls: np.ndarray, counts: np.ndarray | None
) -> list[float]:
    """The most likely coefficients under a Gaussian prior, whose precisions are `pulls`."""
    from scipy.optimize import minimize

    counts = np.ones(len(right)) if counts is None else counts

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits, off = inputs @ coefficients, coefficients - prior
        value = counts @ (np.logaddexp(0, logits) - right * logits) + pulls @ off**2 / 2
        return value, (counts * (sigmoid(logits) - right)) @ inputs + pulls * off

    return list(minimize(loss, prior, jac=True, method="L-BFGS-B", options={"maxiter": 400}).x.tolist())

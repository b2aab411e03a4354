"""From clips' outcomes and labelled blocks to the small networks of `edge.count.fitted`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from edge.count.chance import (
    FULL_PASS_LOOKS,
    LOOKS_DISCOUNT,
    STRENGTH_DOUBT_CRABS,
    RecentMean,
    exposure_of,
    oversize,
    usual_strength,
)
from edge.count.detectability import strength_line
from edge.count.fitted import Perceptron
from edge.count.visibility import USUAL_CONTRAST
from edge.detect.model_file import INPUT_SIZE_PX, Detectability
from trainer.starter.chance.outcomes import ClipOutcome

_BOTTOM = ["level", "texture", "noise", "sharpness", "spikiness", "curvature"]
_WATER_INPUTS = [*_BOTTOM, *(f"wide_{name}" for name in _BOTTOM)]
_EXPOSURE_INPUTS = [*_WATER_INPUTS, "wide_alignment", "wide_coherence", "wide_mottle"]
_EXPOSURE_INPUTS += ["span", "smallness", "foreshortening", "crab_contrast", "known"]
_CROWDED_CRABS = 25
"""A clip's crabs share one water, so those beyond this many teach less."""
_REAL_WEIGHT = 1.5
"""Real bottoms are fewer, and are what a boat will meet."""
_UNINFORMED_WEIGHT = 0.5

Loss = Callable[[torch.Tensor], torch.Tensor]


def fit_weed(blocks: Mapping[str, np.ndarray], weed: np.ndarray) -> Perceptron:
    target = torch.tensor(weed, dtype=torch.float32)
    return _fit_perceptron(
        blocks, list(blocks), 16, 2e-5, lambda output: binary_cross_entropy_with_logits(output, target), 400
    )


def fit_optical_depth(outcomes: Sequence[ClipOutcome]) -> Perceptron:
    known = [each for each in outcomes if each.optical_depth is not None]
    target = torch.tensor(np.concatenate([np.full(len(each.looks), each.optical_depth) for each in known])).float()
    weights = torch.tensor(np.concatenate([np.full(len(each.looks), 1 / len(each.looks)) for each in known])).float()

    def loss(output: torch.Tensor) -> torch.Tensor:
        return smooth_l1_loss(output, target, reduction="none", beta=0.3) @ weights / weights.sum()

    return _fit_perceptron(_joined(known), _WATER_INPUTS, 2, 2e-3, loss)


def fit_exposure(outcomes: Sequence[ClipOutcome]) -> Perceptron:
    """Fit the exposure network, through `exposure_of`, to whether each crab was found.

    Each clip is used a second time, as if none of its crabs had been found yet. That is all that a trip has at
    its start, or over a pond with few crabs. Such guesses weigh by the clip's `prior`.
    """
    weights = _weights(outcomes)
    priors = np.concatenate([np.full(len(each.order), each.prior) for each in outcomes])
    informed = np.concatenate([each.order > 0 for each in outcomes])
    weights = np.concatenate([weights * np.where(informed, 1, priors), weights * priors * _UNINFORMED_WEIGHT])
    outcomes = [*outcomes, *map(_uninformed, outcomes)]
    starts = np.cumsum([0, *(len(each.sightings) for each in outcomes)])
    crabs = torch.tensor(np.concatenate([each.crabs + start for each, start in zip(outcomes, starts, strict=False)]))
    looks = torch.tensor(np.concatenate([each.looks for each in outcomes])).float()
    found = torch.tensor(np.concatenate([each.sightings > 0 for each in outcomes])).float()
    crab_weights = torch.tensor(weights / weights.mean()).float()

    looks *= (FULL_PASS_LOOKS / torch.bincount(crabs, looks)[crabs]) ** LOOKS_DISCOUNT

    def loss(output: torch.Tensor) -> torch.Tensor:
        odds = torch.zeros(len(found)).index_add(0, crabs, looks * output.clamp(max=15).exp())
        return binary_cross_entropy_with_logits((odds + 1e-9).log(), found, crab_weights)

    return _fit_perceptron(_joined(outcomes), _EXPOSURE_INPUTS, 12, 3e-4, loss, 250)


def log_exposures(exposure: Perceptron, outcome: ClipOutcome) -> np.ndarray:
    """Return the logarithm of each crab's exposure."""
    summed = np.bincount(outcome.crabs, outcome.looks * np.exp(exposure(outcome.inputs).clip(-20, 20)))
    return np.log(exposure_of(summed, np.bincount(outcome.crabs, outcome.looks)) + 1e-9)


def chances(model: Detectability, log_exposure: np.ndarray, outcome: ClipOutcome) -> np.ndarray:
    """Return each crab's chance of detection as a count would have had it: from only the sightings that came before."""
    log_odds = log_exposure + model.offset
    if line := model.strength:
        surprise = RecentMean(0.0, STRENGTH_DOUBT_CRABS)
        so_far = [0.0]
        for value in outcome.strengths - usual_strength(line, expit(log_odds[outcome.owners]), _span_share(outcome)):
            surprise.add(value)
            so_far.append(surprise.value)
        log_odds = log_odds + line.gain * np.array(so_far)[outcome.order]
    return np.asarray(ceiling_in(model, outcome) * expit(log_odds))


def ceiling_in(model: Detectability, outcome: ClipOutcome) -> float:
    """Return the highest chance in a clip.

    It includes crabs that spill in from outside, which a strip of real crabs lacks.
    """
    return model.ceiling * (1 if outcome.real else 1 + model.spill * _span_share(outcome))


def _span_share(outcome: ClipOutcome) -> float:
    return min(float(np.exp(outcome.inputs["span"].mean())) / INPUT_SIZE_PX[0], 0.6)


def _spill(outcomes: Sequence[ClipOutcome]) -> float:
    """From the sightings beyond one for each crab found, as they grow with the crabs' size."""
    simulated = [each for each in outcomes if not each.real]
    found = np.array([np.count_nonzero(each.sightings) for each in simulated])
    extra = sum(each.sightings.sum() for each in simulated) - found.sum()
    return float(extra / (found @ [_span_share(each) for each in simulated]))


def fit_detectability(by_clip: Sequence[np.ndarray], outcomes: Sequence[ClipOutcome], error: float) -> Detectability:
    """Fit a model's calibration to the mean sightings of a crab, doubles too.

    `by_clip` are the `log_exposures` of each outcome.
    """
    sightings = np.concatenate([each.sightings for each in outcomes])
    weights = _weights(outcomes)
    of_sightings = np.concatenate([logs[each.owners] for logs, each in zip(by_clip, outcomes, strict=True)])
    strengths = np.concatenate([each.strengths for each in outcomes])
    excess = np.concatenate([np.full(len(each.owners), oversize(_span_share(each))) for each in outcomes])
    spill = _spill(outcomes)

    def model_of(guess: np.ndarray) -> Detectability:
        ceiling, offset, gain = guess.tolist()
        chances_found = expit(of_sightings + offset)
        line = strength_line(chances_found, strengths)
        large = excess @ (strengths - usual_strength(line, chances_found, 0)) / (excess @ excess + 1e-6)
        line = line.model_copy(update={"gain": gain, "large": float(large)})
        return Detectability(ceiling=ceiling, spill=spill, offset=offset, error=error, strength=line)

    def cost(guess: np.ndarray) -> float:
        model = model_of(guess)
        each = np.concatenate([chances(model, *pair) for pair in zip(by_clip, outcomes, strict=True)])
        return float(weights @ (sightings - each) ** 2)

    bounds = [(0.1, 1.1), (-5, 5), (0, 40)]
    best = minimize(cost, np.array([0.95, 0.1, 8.0]), method="Nelder-Mead", bounds=bounds).x
    return Detectability.model_validate(_rounded(model_of(best).model_dump(), 3))


def _uninformed(outcome: ClipOutcome) -> ClipOutcome:
    unknown = {"crab_contrast": USUAL_CONTRAST, "known": 0.0}
    inputs = {name: np.full(len(outcome.looks), value) for name, value in unknown.items()}
    return replace(outcome, inputs=outcome.inputs | inputs)


def _weights(outcomes: Sequence[ClipOutcome]) -> np.ndarray:
    counts = np.array([len(each.sightings) for each in outcomes])
    kinds = np.array([_REAL_WEIGHT if each.real else 1 for each in outcomes])
    return np.repeat(kinds * np.minimum(_CROWDED_CRABS / counts, 1) ** 0.7, counts)


def _joined(outcomes: Sequence[ClipOutcome]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([each.inputs[name] for each in outcomes]) for name in outcomes[0].inputs}


def _fit_perceptron(
    values: Mapping[str, np.ndarray], inputs: list[str], hidden: int, decay: float, loss: Loss, steps: int = 100
) -> Perceptron:
    table = np.column_stack([values[name] for name in inputs])
    means = table.mean(axis=0, dtype=float).round(2)
    scales = np.maximum(table.std(axis=0, dtype=float).round(2), 0.01)
    scaled = torch.tensor((table - means) / scales).float()
    torch.manual_seed(0)
    first = nn.Linear(len(inputs), hidden)
    last = nn.Linear(hidden, 1)
    net = nn.Sequential(first, nn.Softplus(), last)
    optimizer = torch.optim.LBFGS(net.parameters(), max_iter=steps, line_search_fn="strong_wolfe")

    def cost() -> torch.Tensor:
        optimizer.zero_grad()
        total = loss(net(scaled)[:, 0]) + decay * (first.weight.square().sum() + last.weight.square().sum())
        total.backward()
        return total

    optimizer.step(cost)
    layers = {
        "weights": first.weight.tolist(),
        "biases": first.bias.tolist(),
        "output_weights": last.weight[0].tolist(),
        "output_bias": last.bias.item(),
    }
    return Perceptron.model_validate(
        {"inputs": inputs, "means": means.tolist(), "scales": scales.tolist()} | _rounded(layers, 2)
    )


def _rounded(values: Mapping[str, object], digits: int) -> dict[str, object]:
    """The file counts towards the package's weights, which have little room left."""
    return {
        name: _rounded(value, digits) if isinstance(value, dict) else np.round(np.array(value), digits).tolist()
        for name, value in values.items()
    }

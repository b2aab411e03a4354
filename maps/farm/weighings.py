"""How far each weighing can be trusted, and which of them cannot be right."""

import math
from dataclasses import dataclass, field

import numpy as np

from crabcore.translation import Message, tr
from maps.density.days import number_of
from maps.farm.weight_model import NO_STEPS, STEP_DTYPE, WEIGHING_DTYPE, WeightModel
from maps.store.entries import PondEntry

_USUAL_CV, _USUAL_CV_CRABS = 0.25, 8
_USUAL_WEIGHED = 20
_CATCH_ERROR = 0.02
"""However many are weighed, they are wet, and from one or two traps."""
_CONFLICT_SIGMAS, _UNAIDED_SIGMAS = 3.5, 2.5
_MISTYPED_RATIO = 3.5
_ROUGH_G_PER_M3 = 18_000
_ROUGH_RATIO = 5.0
"""A crab's weight over the cube of its span, and how far that may be off. It casts doubt, and gives no weight."""


@dataclass
class ScreenedWeighings:
    """A season's weighings, sorted into those that count and those that are left out, with the model of the first."""

    kept: list[PondEntry]
    doubted: list[PondEntry] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    model: WeightModel | None = None


def weighing_rows(weighings: list[PondEntry]) -> np.ndarray:
    rows = []
    for entry in weighings:
        mean_g = entry.value or math.nan
        weighed = entry.weighed or _USUAL_WEIGHED
        own_crabs = weighed - 1 if entry.spread_g else 0
        squares = own_crabs * min((entry.spread_g or 0) / mean_g, 1) ** 2 + _USUAL_CV_CRABS * _USUAL_CV**2
        variance = squares / (own_crabs + _USUAL_CV_CRABS) / weighed + _CATCH_ERROR**2
        rows.append((number_of(entry.day), math.log(mean_g), variance))
    return np.array(rows, WEIGHING_DTYPE)


def screen_weighings(weighings: list[PondEntry], nights: np.ndarray, steps: np.ndarray) -> ScreenedWeighings:
    """Fit the weight, without any weighing that is several times what the others and the camera allow."""
    found = ScreenedWeighings(list(weighings))
    while found.kept:
        rows = weighing_rows(found.kept)
        found.model = WeightModel(rows, nights, steps)
        errors, sigmas = found.model.surprises()
        worst = _mistyped(rows, nights, steps, errors, sigmas)
        if worst is None:
            _settle_conflicts(found, rows, nights, steps, errors, sigmas)
            break
        entry = found.kept.pop(worst)
        found.doubted.append(entry)
        text = tr(
            "The weighing of {weight:.4g} g on {day} is left out, because the other weighings point to about "
            "{expected:.3g} g. Correct the one that is wrong.",
            weight=entry.value,
            day=entry.day,
            expected=min(math.exp(rows["log_g"][worst] - errors[worst]), 999),
        )
        found.warnings.append(text)
    return found


def _mistyped(
    rows: np.ndarray, nights: np.ndarray, steps: np.ndarray, errors: np.ndarray, sigmas: np.ndarray
) -> int | None:
    """The camera alone never overrules the farmer: the other weighings must speak against this one too."""
    suspects = (np.abs(sigmas) > _CONFLICT_SIGMAS) & (np.abs(errors) > math.log(_MISTYPED_RATIO))
    if suspects.any():
        suspects &= np.abs(WeightModel(rows, nights[:0], steps).surprises()[1]) > _UNAIDED_SIGMAS
    if not suspects.any():
        return None
    # Of two that contradict only each other, the camera may tell. If not, the lighter stays, since it feeds less.
    suspects &= sigmas**2 > (sigmas[suspects] ** 2).max() - 4
    oddness = np.abs(_over_rough(rows, nights)) if len(nights) else errors
    return int(np.flatnonzero(suspects)[oddness[suspects].argmax()])


def _settle_conflicts(
    found: ScreenedWeighings,
    rows: np.ndarray,
    nights: np.ndarray,
    steps: np.ndarray,
    errors: np.ndarray,
    sigmas: np.ndarray,
) -> None:
    """Where a weighing and the camera disagree, the weighing holds, and the camera is calibrated afresh."""
    conflicts = np.abs(sigmas) > _CONFLICT_SIGMAS
    slips = NO_STEPS
    if len(nights) and conflicts[1:].any():
        sizes = errors[1:] ** 2 * conflicts[1:]
        spans = zip(rows["day"][:-1].tolist(), rows["day"][1:].tolist(), sizes.tolist(), strict=True)
        daily = [(day + 1, size / (last - first)) for first, last, size in spans if size for day in range(first, last)]
        slips = np.array(daily, STEP_DTYPE)
        found.model = WeightModel(rows, nights, steps, slips)
    # The later of two that are about as surprising is named, and only until two more weighings have followed it.
    worst = np.flatnonzero(np.abs(sigmas) > np.abs(sigmas[-2:]).max() - 0.5)[-1]
    about = {"weight": found.kept[worst].value, "day": found.kept[worst].day}
    if conflicts[worst]:
        text = tr(
            "The weighing of {weight:.4g} g on {day} is far from the {expected:.3g} g that was expected. "
            "It is used, so check it, or weigh again.",
            expected=min(math.exp(rows["log_g"][worst] - errors[worst]), 999),
            **about,
        )
        found.warnings.append(text)
    elif len(rows) == 1 and len(nights) and _is_unlike_the_camera(rows, nights):
        text = tr(
            "The weighing of {weight:.4g} g on {day} does not fit the size of the crabs that the camera sees. "
            "It is used, so check it, or weigh again.",
            **about,
        )
        found.warnings.append(text)


def _is_unlike_the_camera(rows: np.ndarray, nights: np.ndarray) -> bool:
    near = nights[np.abs(nights["day"] - rows["day"][0]) <= 14]
    return bool(near["crabs"].sum() >= 10 and abs(_over_rough(rows, near)[0]) > math.log(_ROUGH_RATIO))


def _over_rough(rows: np.ndarray, nights: np.ndarray) -> np.ndarray:
    """The logarithm of each weighing over the rough weight of the crabs that the camera saw about then."""
    shares = nights["crabs"] / (1 + np.abs(nights["day"] - rows["day"][:, None])) ** 2
    return np.asarray(rows["log_g"] - math.log(_ROUGH_G_PER_M3) - 3 * shares @ nights["log_span"] / shares.sum(axis=1))

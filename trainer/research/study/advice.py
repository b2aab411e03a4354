"""What to train, by a rule that is fixed before the results are seen."""

import shlex
from dataclasses import dataclass
from itertools import product

import numpy as np

from edge.detect.model_file import INPUT_SIZE_PX, NMS_IOU, STARTER_PATH
from trainer.evaluate.intervals import format_interval
from trainer.nets.architectures import short_name
from trainer.research.study.analysis import BETTER, WORSE, Results, SeedMean
from trainer.research.study.cells import BY_DOMAIN, Arm, Study, Subset
from trainer.research.study.data import DISCOVERY, REPLICATION, StudyDataset
from trainer.research.study.detectors import BuiltinDetector, StudyDetector
from trainer.research.study.treatments import RAW, Treatment
from trainer.train.recipe import FINE_TUNING_RATE, FROM_SCRATCH_RATE, Recipe
from trainer.train.run import DEFAULT_ENHANCEMENT

Choice = tuple[StudyDetector, Treatment]


@dataclass(frozen=True)
class Advice:
    """A study's recommendation, with its reasons and the command that trains it."""

    headline: str
    reasons: list[str]
    command: str | None = None


def default_of(study: Study) -> Choice:
    """Return the default choice.

    It is the first of crabmap's own networks, with `two-step` if the study has that, and else raw.
    """
    own = [each for each in study.detectors if isinstance(each.trainer, BuiltinDetector)]
    usual = [each for each in study.treatments if each.name == DEFAULT_ENHANCEMENT]
    return (own or study.detectors)[0], (usual or [RAW])[0]


def advise(study: Study, results: Results) -> Advice:
    """Recommend a detector and an enhancement.

    The default stays unless another beats it on every data set, each time with an interval that excludes zero.
    """
    default = default_of(study)
    subsets = [_largest(study, number) for number in range(len(study.data))]

    def gaps(choice: Choice) -> dict[Subset, SeedMean]:
        found = {}
        for subset in subsets:
            result = results.get(Arm(subset, BY_DOMAIN, *choice))
            gap = result.less(results.get(Arm(subset, BY_DOMAIN, *default))) if result else None
            if gap:
                found[subset] = gap
        return found

    if missing := [each.name for each in subsets if Arm(each, BY_DOMAIN, *default) not in results]:
        return Advice("No recommendation", [f"The cells of {_name(default)} on {missing[0]} have not finished."])
    choices = [each for each in product(study.detectors, study.treatments) if each != default]
    all_gaps = {choice: gaps(choice) for choice in choices}
    rivals = {choice: own for choice, own in all_gaps.items() if len(own) == len(subsets)}

    def lead(choice: Choice) -> float:
        return float(np.mean([g.interval.estimate for s, g in rivals[choice].items() if s.data.role == DISCOVERY]))

    def record(choice: Choice) -> str:
        return "; ".join(
            f"{format_interval(gap.interval, signed=True)} on {subset.name}, {gap.verdict}"
            for subset, gap in rivals[choice].items()
        )

    order = sorted(rivals, key=lead, reverse=True)
    winners = [each for each in order if all(gap.verdict == BETTER for gap in rivals[each].values())]
    chosen = next(filter(_runs_on_the_boat, winners), default)
    if chosen != default:
        headline = f"Train {_name(chosen)}"
        reasons = [f"It beats {_name(default)} on every data set. Its mAP50 less that one's is {record(chosen)}."]
    else:
        verdicts = {gap.verdict for each in order for gap in rivals[each].values()}
        if winners or verdicts <= {WORSE}:
            headline = f"Keep {_name(default)}"
        elif BETTER in verdicts:
            headline = f"No gain holds on every data set: keep {_name(default)}"
        else:
            headline = f"No difference shown: keep {_name(default)}"
        reasons = [f"Nothing that the boat can run beats it on every data set. Choices compared: {len(order)}."]
        if order:
            reasons.append(f"The strongest on discovery is {_name(order[0])}: {record(order[0])}.")
    if winners and not _runs_on_the_boat(winners[0]):
        reasons.append(f"{_name(winners[0])} wins on every data set, but is not a model that the boat can run.")
    if len(rivals) < len(choices):
        reasons.append(f"Choices left out, as their cells have not finished: {len(choices) - len(rivals)}.")
    if chosen != default and not any(data.role == REPLICATION for data in study.data):
        reasons.append("There is no replication data set, and the best of many can lead by chance.")
    first = next(data for data in study.data if data.role == DISCOVERY)
    if unused := sorted(first.settings.model_fields_set & {"classes", "domain_pattern", "scene_gap"}):
        reasons.append(f"`train` reads {first.name} as it is, without the study's {' and '.join(unused)}.")
    command = _command(first, chosen) if _runs_on_the_boat(chosen) else None
    return Advice(headline, reasons, command)


def _name(choice: Choice) -> str:
    return f"{choice[0].name} with {choice[1].name}"


def _largest(study: Study, number: int) -> Subset:
    own = [subset for subset in study.subsets if subset.data is study.data[number]]
    return max(own, key=lambda subset: (subset.most_domains or np.inf, subset.most_pictures or np.inf))


def _runs_on_the_boat(choice: Choice) -> bool:
    return isinstance(choice[0].trainer, BuiltinDetector) and choice[1].train == choice[1].test


def _command(data: StudyDataset, choice: Choice) -> str:
    """For as long as `train` usually takes. It names only what is not usual."""
    detector, treatment = choice
    network = detector.trainer
    usual = Recipe(1)
    assert isinstance(network, BuiltinDetector)
    recipe = network.recipe
    init = network.init
    argv = ["crabmap", "train", str(data.path), "--out", "model", "--enhancement", treatment.train.option]
    if not init:
        argv += ["--init", "none", "--network", short_name(network.architecture)]
    elif init.path != STARTER_PATH:
        argv += ["--init", init.starter_name or str(init.path)]
    options = {
        "--box-loss": (recipe.box_loss, usual.box_loss),
        "--anchors": (recipe.anchors, usual.anchors),
        "--batch": (recipe.small_tiles, usual.small_tiles),
        "--learning-rate": (recipe.learning_rate, FINE_TUNING_RATE if init else FROM_SCRATCH_RATE),
        "--nms-iou": (detector.nms_iou, NMS_IOU),
    }
    for name, (value, usual_value) in options.items():
        if value != usual_value:
            argv += [name, str(value)]
    if detector.size_px != (init.info.input_size_px if init else INPUT_SIZE_PX):
        argv += ["--size", "{}x{}".format(*detector.size_px)]
    if recipe.dmcl:
        argv.append("--dmcl")
    return shlex.join(argv)

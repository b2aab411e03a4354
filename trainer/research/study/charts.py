"""A study's pictures, as PNG."""

import textwrap
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import uniform_filter1d

from edge.detect.model_file import load_model
from edge.media.images import read_image
from trainer.evaluate.attention import as_png, attend
from trainer.evaluate.scores import RECALLS
from trainer.plots import grid, png
from trainer.research.study.advice import default_of
from trainer.research.study.analysis import BETTER, WORSE, ArmResult, Results
from trainer.research.study.builtin import MODEL_NAME
from trainer.research.study.cells import AT_RANDOM, BY_DOMAIN, Arm, Study
from trainer.research.study.networks import with_default_treatment
from trainer.research.study.screening import Screening, ranked
from trainer.research.study.tables import gains
from trainer.research.study.treatments import RAW, RAW_METHOD

_MOST_PCA_METHODS = 5
_MOST_ATTENTION_ROWS = 12
_MOST_LEGEND_LINES = 14


def _wrapped(text: str, width: int = 30) -> str:
    """A user's dollar sign must not begin a formula."""
    return textwrap.fill(text, width).replace("$", r"\$")


def _panels(count: int, size_in: tuple[float, float] = (5, 3.8)) -> tuple[Figure, list[Axes]]:
    figure, rows = grid((count + 1) // 2, min(count, 2), size_in)
    panels = [axes for row in rows for axes in row]
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def heat_map(study: Study, results: Results) -> bytes | None:
    """ΔmAP50 by method, over data sets and detectors."""
    columns = [(subset, detector) for subset in study.subsets for detector in study.detectors]
    gaps = {}
    for treatment in study.treatments[1:]:
        for column, (subset, detector) in enumerate(columns):
            result = results.get(Arm(subset, BY_DOMAIN, detector, treatment))
            gap = result.less(results.get(Arm(subset, BY_DOMAIN, detector, RAW))) if result else None
            if gap:
                gaps[treatment, column] = gap
    if not gaps:
        return None
    means = {each: np.mean([g.interval.estimate for (t, _), g in gaps.items() if t == each]) for each, _ in gaps}
    order = sorted(means, key=means.__getitem__, reverse=True)
    points = np.full((len(order), len(columns)), np.nan)
    figure, ((axes,),) = grid(1, 1, (4.2 + 1.3 * len(columns), 1.6 + 0.45 * len(order)))
    reach = max(5.0, *(100 * abs(gap.interval.estimate) for gap in gaps.values()))
    for (treatment, column), gap in gaps.items():
        row = order.index(treatment)
        value = 100 * gap.interval.estimate
        points[row, column] = value
        colour = "white" if abs(value) > 0.6 * reach else "black"
        star = "*" if gap.verdict in (BETTER, WORSE) else ""
        axes.text(column, row, f"{value:+.1f}{star}", ha="center", va="center", c=colour)
    shown = axes.imshow(points, cmap="RdBu", vmin=-reach, vmax=reach, aspect="auto")
    figure.colorbar(shown, label="ΔmAP50 in points")
    axes.set_yticks(range(len(order)), [_wrapped(each.name) for each in order])
    names = [f"{_wrapped(subset.name, 16)}\n{_wrapped(detector.name, 16)}" for subset, detector in columns]
    axes.set_xticks(range(len(columns)), names, fontsize=9)
    axes.grid(False)
    return png(figure)


def principal_planes(study: Study, screening: Screening) -> bytes:
    order = [each for each in ranked(study, screening) if each != RAW_METHOD]
    methods = [RAW_METHOD, *sorted(order, key=lambda each: each not in study.methods)][:_MOST_PCA_METHODS]
    figure, panels = grid(len(study.data), len(methods), (2.7, 2.9))
    for data, row in zip(study.data, panels, strict=True):
        for method, axes in zip(methods, row, strict=True):
            own = screening[data, method]
            places = np.array(own.places)
            numbers = np.unique(own.domains, return_inverse=True)[1]
            for number, marker in zip(range(0, numbers.max() + 1, 10), cycle("o^sDvPX")):
                chosen = (numbers >= number) & (numbers < number + 10)
                colours = colormaps["tab10"](numbers[chosen] % 10)
                axes.scatter(
                    places[chosen, 0], places[chosen, 1], s=11, c=colours, marker=marker, linewidths=0, alpha=0.8
                )
            axes.set_title(f"{_wrapped(method.name)}\nNMSS {own.nmss:.3f}", fontsize=9)
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(_wrapped(data.name))
    return png(figure)


def nmss_against_gain(study: Study, screening: Screening, results: Results) -> bytes:
    figure, panels = _panels(len(study.data))
    for data, axes in zip(study.data, panels, strict=True):
        for method, gain in gains(data, results).items():
            place = (screening[data, method].nmss, gain)
            axes.plot(*place, "o", color="#0072b2")
            axes.annotate(_wrapped(method.name), place, (0, 5), textcoords="offset points", fontsize=8, ha="center")
        axes.set(title=_wrapped(data.name, 45), xlabel="NMSS", ylabel="ΔmAP50")
        axes.margins(0.25)
    return png(figure)


def precision_and_recall(study: Study, results: Results) -> bytes:
    """Draw the default detector's precision-recall curves."""
    figure, panels = _panels(len(study.subsets))
    detector = default_of(study)[0]
    for subset, axes in zip(study.subsets, panels, strict=True):
        own = [each for arm, each in results.items() if (arm.subset, arm.detector) == (subset, detector)]
        for result in own[:_MOST_LEGEND_LINES]:
            random = result.arm.splitting == AT_RANDOM
            number = study.treatments.index(result.arm.treatment)
            precisions = np.mean([scores.precisions for scores in result.seeds.values()], axis=0)
            name = result.arm.treatment.name
            label = _wrapped(f"{name}, random split" if random else name, 50)
            axes.plot(RECALLS, precisions, "--" if random else "-", c=_colour(number), label=label)
        axes.set(title=_wrapped(subset.name, 45), xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.03))
        if own:
            axes.legend(loc="lower left", fontsize=8)
    return png(figure)


def losses(study: Study, results: Results) -> bytes | None:
    shown = [each for each in with_default_treatment(study, results) if next(iter(each.seeds.values())).losses.size]
    if not (subsets := list(dict.fromkeys(each.arm.subset for each in shown))):
        return None
    figure, panels = _panels(len(subsets))
    for subset, axes in zip(subsets, panels, strict=True):
        for result in [each for each in shown if each.arm.subset == subset][:_MOST_LEGEND_LINES]:
            steps, loss = next(iter(result.seeds.values())).losses
            detector = result.arm.detector
            smooth = uniform_filter1d(loss, 1 + len(loss) // 30)
            colour = _colour(study.detectors.index(detector))
            axes.plot(steps, smooth, c=colour, label=_wrapped(detector.name, 50))
        axes.set(title=_wrapped(subset.name, 45), xlabel="Step", ylabel="Training loss", ylim=(0, None))
        axes.legend(fontsize=8)
    return png(figure)


def attention(study: Study, results: Results, out: Path) -> bytes | None:
    """One test picture, under each method with the default detector, and under each other detector."""
    detector, treatment = default_of(study)
    subset = study.subsets[0]

    def is_shown(result: ArmResult) -> bool:
        arm = result.arm
        wanted = (arm.subset, arm.splitting) == (subset, BY_DOMAIN) and (
            arm.detector == detector or arm.treatment == treatment
        )
        return wanted and result.first.seed == 0 and (result.first.folder(out) / MODEL_NAME).exists()

    shown = list(filter(is_shown, results.values()))[:_MOST_ATTENTION_ROWS]
    if not shown:
        return None
    boxed = sorted(shown[0].first.samples(shown[0].first.split.test), key=lambda sample: len(sample.labels))
    raw = read_image(boxed[-1 - sum(bool(each.labels) for each in boxed) // 5].path)
    rows = {}
    for result in shown:
        model = load_model(result.first.folder(out) / MODEL_NAME)
        arm = result.arm
        name = textwrap.fill(f"{arm.detector.name}: {arm.treatment.name}", 34)
        rows[name] = attend(model, raw, arm.treatment.test.enhancement)
    return as_png(rows)


def _colour(number: int) -> tuple[float, float, float, float]:
    return colormaps["tab20"]((2 * number + number // 10) % 20)

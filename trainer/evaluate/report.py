"""An evaluation as text, as JSON and as one HTML page."""

from typing import Any

import numpy as np

from crabcore.intervals import Interval
from crabcore.page import render_page
from trainer.evaluate.evaluation import Evaluation, ModelResult
from trainer.evaluate.intervals import format_interval
from trainer.evaluate.mistakes import Mistake, false_alarms, misses
from trainer.evaluate.scores import DetectionMetrics
from trainer.plots import chart, data_url, png

TITLES = {
    "ap50": "AP50",
    "video_mean_ap50": "AP50, mean over videos",
    "ap50_95": "AP50-95",
    "precision": "Precision",
    "recall": "Recall",
    "detection_rate": "Detection rate",
    "mean_confidence": "Mean confidence",
    "empty_boxed": "Empty pictures with a box",
}
_LETTERS = "AB"


def scope(evaluation: Evaluation) -> str:
    samples = evaluation.samples
    return (
        f"Pictures: {len(samples)}. Boxes: {sum(len(sample.labels) for sample in samples)}. "
        f"Videos: {len({sample.domain for sample in samples})}, with boxes in {len(evaluation.results[0].by_domain)}."
    )


def as_text(evaluation: Evaluation) -> str:
    results = evaluation.results
    rows = []
    if len(results) > 1:
        rows.append(("", list(_LETTERS)))
    for name, title in TITLES.items():
        rows.append((title, [format_interval(result.pooled[name]) for result in results]))
    if len(evaluation.classes) > 1:
        for name in evaluation.classes:
            rows.append((f"AP50 of {name}", [format_interval(result.by_class[name]["ap50"]) for result in results]))

    lines = []
    for letter, result in zip(_LETTERS, results, strict=False):
        lines.append(f"{letter}: {result.model.path}, threshold {result.threshold:g}")
    lines.append(scope(evaluation))
    for title, cells in rows:
        line = title.ljust(27) + "".join(cell.ljust(24) for cell in cells)
        lines.append(line.rstrip())
    lines += evaluation.notes
    if evaluation.verdict:
        lines.append(evaluation.verdict)
    return "\n".join(lines)


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, Interval):
            value = {"value": value.estimate, "low": value.low, "high": value.high}
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        return None if value is None or np.isnan(value) else round(value, 5)

    models = [
        {"model": str(result.model.path), "sha256": result.model.sha256, "threshold": result.threshold}
        | plain({"pooled": result.pooled, "classes": result.by_class, "domains": result.by_domain})
        for result in evaluation.results
    ]
    return {
        "pictures": len(evaluation.samples),
        "boxes": sum(len(sample.labels) for sample in evaluation.samples),
        "models": models,
        "ap50_difference": plain(evaluation.difference),
        "verdict": evaluation.verdict,
        "notes": evaluation.notes,
    }


def as_html(evaluation: Evaluation) -> str:
    def shown(mistakes: list[Mistake]) -> list[dict[str, Any]]:
        return [{"mistake": mistake, "src": data_url("jpeg", mistake.jpeg())} for mistake in mistakes]

    results = dict(zip(_LETTERS, evaluation.results, strict=False))
    boxes = dict.fromkeys(evaluation.results[0].by_domain, 0)
    for sample in evaluation.samples:
        if sample.labels:
            boxes[sample.domain] += len(sample.labels)
    return render_page(
        "trainer.evaluate",
        "report.html",
        evaluation=evaluation,
        results=results,
        titles=TITLES,
        format_interval=format_interval,
        scope=scope(evaluation),
        boxes=boxes,
        curves={name: _curves(results, class_id) for class_id, name in enumerate(evaluation.classes)},
        galleries={
            letter: {
                "misses": shown(misses(r.matched, r.threshold)),
                "false alarms": shown(false_alarms(r.matched, r.threshold)),
            }
            for letter, r in results.items()
        },
    )


def _curves(results: dict[str, ModelResult], class_id: int) -> str:
    figure, (axes,) = chart()
    for letter, result in results.items():
        curve = DetectionMetrics(result.matched).curve(class_id)
        at_threshold = np.flatnonzero(curve.scores >= result.threshold)[-1:].tolist()
        axes.plot(
            curve.recall, curve.precision, marker="o", markevery=at_threshold, label=f"{letter}: AP50 {curve.ap():.3f}"
        )
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.03))
    axes.legend(loc="lower left")
    return data_url("png", png(figure))

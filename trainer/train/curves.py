"""A run's losses and scores, as a table and a picture."""

from pathlib import Path

from scipy.ndimage import uniform_filter1d

from crabcore.files import write_bytes, write_csv
from trainer.plots import chart, png
from trainer.train.history import TrainingHistory


def write_curves(history: TrainingHistory, out: Path) -> None:
    parts = [name for name in history.losses[0] if name != "step"]
    rows = [[int(row["step"]), *(round(row[part], 4) for part in parts), ""] for row in history.losses]
    blanks = [""] * len(parts)
    rows += [[step, *blanks, round(ap50, 4)] for step, ap50 in history.checks]
    header = ["step", *(f"{part}_loss" for part in parts), "set_aside_ap50"]
    write_csv(out / "curves.csv", header, sorted(rows, key=lambda row: int(str(row[0]))))

    figure, (losses, scores) = chart(2)
    steps = [row["step"] for row in history.losses]
    for part in parts:
        losses.plot(steps, uniform_filter1d([row[part] for row in history.losses], 1 + len(steps) // 50), label=part)
    losses.set(title="Loss", xlabel="Step", ylim=(0, None))
    losses.legend()
    scores.plot(*zip(*history.checks, strict=True), marker="o")
    scores.plot(*history.best_check, "*", markersize=14, label="kept")
    scores.set(title="AP50 on the validation pictures", xlabel="Step", xlim=(0, None), ylim=(0, 1.03))
    scores.legend(loc="lower right")
    write_bytes(out / "curves.png", png(figure))

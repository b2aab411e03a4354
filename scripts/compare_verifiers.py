"""Score the verifier's parts, and a small student of it, by cross-validation over the real train scenes.

Run it after rebuild_starter.py --slim, whose tokens it reads.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from crabmap.cli.console import progress_bars
from trainer.evaluate.scores import DetectionMetrics
from trainer.starter.student import as_the_student_sees, train_student
from trainer.starter.verifier import PROBE_STEPS, probed, train_head
from trainer.starter.verifier_data import kept_lessons

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--work", type=Path, default=Path("out/starter"))
parser.add_argument("--probe-steps", type=int, default=PROBE_STEPS)
parser.add_argument("--student-steps", type=int, default=1200)
given = parser.parse_args()

taught = kept_lessons(given.work)
matched = defaultdict(list)
for half in ((0, 1), (2, 3)):
    learned = [each for each in taught if each.fold not in half]
    scored = [each.examined for each in taught if each.fold in half and each.lesson.most_strays is None]
    with progress_bars() as progress:
        head = train_head(learned, given.probe_steps, progress)
        lessons = probed(head.probe, (each.examined for each in learned))
        student = train_student(lessons, head.layer, given.student_steps, progress)
    # Without the detector's score, since that has learned from most of these pictures.
    layers = {"The regression alone": head.plain, "The probe alone": head.own, "Their mean": head.layer}
    layers = {name: layer.scaled(1, 0, layer.bias) for name, layer in layers.items()}
    for each in probed(head.probe, scored):
        for name, layer in layers.items():
            matched[name].append(each.matched([layer]))
        matched["The student"].append(as_the_student_sees(student, each).matched([layers["Their mean"]]))
for name, rows in matched.items():
    print(f"{name}: AP50 {DetectionMetrics(rows).ap():.3f}")

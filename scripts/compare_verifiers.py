"""Teach a small student from the starter's verifier, and score both on the real scenes that were held out.

Run it after rebuild_starter.py --slim, whose examined crops it reads.
"""

import argparse
import pickle
from pathlib import Path

from crabmap.cli.console import progress_bars
from trainer.evaluate.scores import Pool
from trainer.starter.folds import folds_of
from trainer.starter.student import as_the_student_sees, taught_student
from trainer.starter.verifier import fitted_layer, without_fold

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--work", type=Path, default=Path("out/starter"))
parser.add_argument("--steps", type=int, default=1500)
given = parser.parse_args()

lessons = {path.stem: pickle.loads(path.read_bytes()) for path in sorted((given.work / "examined").glob("*.pickle"))}
lessons.pop("new to both", None)
folds = folds_of([each.sample for each in lessons["underwater"]])
taught = [each for each, _ in without_fold([(each, 1) for own in lessons.values() for each in own], folds, 0)]
scored = [each for each in lessons["underwater"] if folds[each.sample.domain] == 0]
print(f"The detector alone: AP50 {Pool([each.matched(None) for each in scored]).ap():.3f}")

layer = fitted_layer([(each, 1) for each in taught], 300)
print(f"With DINOv2: {Pool([each.matched([layer]) for each in scored]).ap():.3f}", flush=True)
with progress_bars() as progress:
    student = taught_student(taught, layer, given.steps, progress)
print(f"With the student: {Pool([as_the_student_sees(student, each).matched([layer]) for each in scored]).ap():.3f}")

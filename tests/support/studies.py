"""Small studies, run in this process."""

import csv
import json
import shutil
import sys
from pathlib import Path

from crabcore.progress import silent
from tests.support.datasets import SIZE_PX, write
from trainer.research.study import run
from trainer.research.study.cells import open_study
from trainer.research.study.task import run_task

SIZE = "{}x{}".format(*SIZE_PX)


class Here:
    workers = 1

    def run(self, tasks):
        return ((task, run_task(task)) for task in tasks)


def blob_table(folder, *faults):
    shutil.copy(Path(__file__).with_name("blob_detector.py"), folder)
    command = json.dumps([sys.executable, "blob_detector.py", *faults])
    return f'[[detector]]\nname = "blobs"\nsize = "{SIZE}"\ncommand = {command}\n'


def opened(folder, text):
    return open_study(write(folder / "study.toml", text), silent)


def run_cells(study, out):
    out.mkdir(exist_ok=True)
    return run.run_cells(study.cells(), out, Here(), {}, silent, lambda line: None)


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))

"""`crabmap study`, from the file to the report. The same call carries on after a kill."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_filled
from crabcore.parallel import usable_cores
from crabcore.progress import Progress
from trainer.research.study.cell_results import is_finished
from trainer.research.study.cells import Study, StudyCell
from trainer.research.study.estimate import costs, format_duration
from trainer.research.study.screening import Screening, ranked, samplings, screen
from trainer.research.study.task import Failures, StudyTask, use_one_thread
from trainer.research.study.treatments import StudyMethod

Tell = Callable[[str], None]
_MARKER = ".crabmap-study"


class Runner(Protocol):
    """The interface of what runs a study's tasks, on this machine or on a cluster."""

    workers: int

    def run(self, tasks: list[StudyTask]) -> Iterator[tuple[StudyTask, Failures] | None]: ...


def check_folder(study: Study, out: Path) -> None:
    for data in study.data:
        if out.resolve().is_relative_to((data.path if data.path.is_dir() else data.path.parent).resolve()):
            raise CrabmapError(
                Code.OUTPUT_REFUSED, f"{out} is inside the data set {data.name}; give --out a folder elsewhere"
            )
    if not (out / _MARKER).exists():  # the report's files would replace any others of their names
        refuse_filled(out)


def cluster_at(address: str) -> Runner:
    from trainer.research.study.cluster import DaskRunner  # Dask is an extra

    return DaskRunner(address)


def estimated(study: Study, out: Path, workers: int, tell: Tell, screening_only: bool = False) -> dict[str, float]:
    """Say how long it will take. Returns the seconds for each training that is left, by its key."""
    use_one_thread()
    if screening_only:
        tell(f"Screening takes about {format_duration(costs(study, [], [], out).screening_s / usable_cores())}.")
        return {}
    if all(each.path(out).exists() for each in samplings(study)):
        study = screened(study, out, lambda *_: None)[0]
    else:  # any will do until the screening has chosen
        study = study.with_methods(_best(study, study.candidates))
    cells = study.cells()
    tasks = _tasks_left(cells, out)
    cost = costs(study, cells, tasks, out)
    left = sum(len(task.cells) for task in tasks)
    known_s = [seconds for seconds in cost.tasks_s if seconds]
    total_s = cost.screening_s / usable_cores() + max([sum(known_s) / workers, *known_s])
    line = f"Cells: {len({cell.key for cell in cells})}, with {left} still to run."
    if total_s:
        line += f" That takes about {format_duration(total_s)}, with {workers} at a time at this machine's pace."
    if unknown := len(tasks) - len(known_s):
        line += f" The time of {unknown} trainings by outside detectors is not known until one has finished."
    tell(line)
    return {task.cells[0].training_key: seconds for task, seconds in zip(tasks, cost.tasks_s, strict=True) if seconds}


def screened(study: Study, out: Path, progress: Progress) -> tuple[Study, Screening]:
    """Screen the methods, and return the study with those that NMSS adds to it."""
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARKER).touch()
    screening = screen(study, out, progress)
    return study.with_methods(_best(study, ranked(study, screening))), screening


def run_cells(
    cells: list[StudyCell], out: Path, runner: Runner, seconds: dict[str, float], progress: Progress, tell: Tell
) -> Failures:
    tasks = _tasks_left(cells, out)
    failures = Failures()
    if not tasks:
        return failures
    usual_s = sum(seconds.values()) / len(seconds) if seconds else 1
    weights = {id(task): seconds.get(task.cells[0].training_key, usual_s) for task in tasks}
    total = sum(weights.values())
    done = 0.0
    count = 0
    last_s = time.monotonic()
    for ended in runner.run(tasks):
        if ended:
            task, failed = ended
            count += 1
            done += weights[id(task)]
            failures |= failed
            last_s = time.monotonic()
            why = f"failed: {next(iter(failed.values()))}" if failed else "done"
            tell(f"{count} of {len(tasks)}: {task.cells[0]}: {why}")
        under_way = min(runner.workers * (time.monotonic() - last_s), usual_s, total - done) if seconds else 0
        progress("Cells", (done + 0.9 * under_way) / total)
    return failures


def refuse_failures(cells: list[StudyCell], failures: Failures) -> None:
    if failed := [cell for cell in cells if cell.key in failures]:
        raise CrabmapError(
            Code.TRAINING_FAILED,
            f"{len(failed)} of {len(cells)} cells failed, and the same command tries them again; "
            f"the first is {failed[0]}: {failures[failed[0].key]}",
        )


def _best(study: Study, order: list[StudyMethod]) -> list[StudyMethod]:
    """Of the candidates that are not trained anyway."""
    trained = {each.train for each in study.treatments if each.train == each.test}
    return [each for each in order if each in study.candidates and each not in trained][: study.settings.best_by_nmss]


def _tasks_left(cells: list[StudyCell], out: Path) -> list[StudyTask]:
    by_training: dict[str, dict[str, StudyCell]] = defaultdict(dict)
    for cell in cells:
        if not is_finished(cell, out):
            by_training[cell.training_key].setdefault(cell.key, cell)
    return [StudyTask(list(own.values()), out) for own in by_training.values()]

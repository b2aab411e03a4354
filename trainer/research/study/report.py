"""One page, and its tables as CSV."""

from dataclasses import dataclass
from pathlib import Path

from crabcore import VERSION
from crabcore.files import staged_folder
from crabcore.page import render_page
from crabcore.progress import Progress
from trainer.plots import data_url
from trainer.research.study import charts, tables
from trainer.research.study.advice import Advice, advise, default_of
from trainer.research.study.analysis import Results, analyse
from trainer.research.study.cells import BY_DOMAIN, Study, StudyCell
from trainer.research.study.networks import networks
from trainer.research.study.screening import Screening
from trainer.research.study.table import ResultTable, Value
from trainer.research.study.task import Failures

PAGE_NAME = "report.html"
_UNLEARNT_AP = 0.1


@dataclass(frozen=True)
class StudyReport:
    """The part of a study's report that the command prints."""

    results: ResultTable
    notes: list[str]
    advice: Advice


def write_screening(study: Study, screening: Screening, out: Path) -> ResultTable:
    table = tables.screening_table(study, screening)
    with staged_folder(out) as scratch:
        table.write(scratch)
        (scratch / "screening.png").write_bytes(charts.principal_planes(study, screening))
    return table


def write_report(
    study: Study, screening: Screening, cells: list[StudyCell], failures: Failures, out: Path, progress: Progress
) -> StudyReport:
    results = analyse(cells, out, progress)
    made = [
        _data(study, cells),
        tables.screening_table(study, screening),
        tables.against_raw(results),
        tables.by_class(results),
        tables.random_split(results),
        tables.correlations(study, screening, results),
        networks(study, results, out, progress),
        tables.detections(results),
        tables.against_default(study, results),
        ResultTable(
            "failures",
            {"cell": "Cell", "why": "Why"},
            [[str(c), failures[c.key]] for c in cells if c.key in failures],
        ),
    ]
    pictures = {
        "pca": charts.principal_planes(study, screening),
        "heat": charts.heat_map(study, results),
        "curves": charts.precision_and_recall(study, results),
        "gain": charts.nmss_against_gain(study, screening, results),
        "losses": charts.losses(study, results),
        "attention": charts.attention(study, results, out),
    }
    named = {table.name: table for table in made}
    report = StudyReport(named["results"], _notes(study, results), advise(study, results))
    page = render_page(
        "trainer.research.study",
        PAGE_NAME,
        study=study,
        version=VERSION,
        report=report,
        tables=named,
        default=default_of(study),
        least_methods=tables.LEAST_METHODS,
        pictures={name: content and data_url("png", content) for name, content in pictures.items()},
    )
    with staged_folder(out) as scratch:
        (scratch / PAGE_NAME).write_text(page, encoding="utf-8")
        for table in made:
            table.write(scratch)
    return report


def _data(study: Study, cells: list[StudyCell]) -> ResultTable:
    rows: list[list[Value]] = []
    for subset in study.subsets:
        data = subset.data
        splits = [c.split for c in cells if (c.arm.subset, c.arm.splitting) == (subset, BY_DOMAIN)]
        counts = [len(data.samples), sum(len(s.labels) for s in data.samples), len({s.domain for s in data.samples})]
        sizes = [sorted({len(getattr(split, side)) for split in splits}) for side in ("train", "val", "test")]
        spans = [f"{own[0]} to {own[-1]}" if len(own) > 1 else str(own[0]) for own in sizes]
        rows.append([subset.name, data.role, ", ".join(data.classes), *counts, *spans])
    titles = ["Role", "Classes", "Pictures", "Boxes", "Domains", "Train", "Validate", "Test"]
    return ResultTable("data", {"data": "Data set"} | {title.lower(): title for title in titles}, rows)


def _notes(study: Study, results: Results) -> list[str]:
    notes = [note for data in study.data for note in data.notes]
    if any(len(result.seeds) == 1 for result in results.values()):
        notes.append("An interval from one seed allows for the choice of domains, but not for the luck of a training.")
    for subset in study.subsets:
        best = [own.ap().interval.estimate for arm, own in results.items() if arm.subset == subset]
        if best and max(best) < _UNLEARNT_AP:
            notes.append(f"No detector has learnt {subset.name}, so its differences say little; train for longer.")
    return notes

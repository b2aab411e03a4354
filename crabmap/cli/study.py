"""The engineer's commands for choosing a network and an enhancement. See docs/study.md."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import check_output, refuse_overwrite, write_bytes
from crabcore.translation import tr
from crabmap.cli.console import note, progress_bars

_SCREENING_COLUMNS = 4
"""As many as a terminal has room for. The file has them all."""


def study(
    file: Annotated[Path, Argument(metavar="STUDY.toml")],
    out: Annotated[Path | None, Option(help="A folder for the report and the cells. [default: STUDY-results]")] = None,
    estimate: Annotated[bool, Option("--estimate", help="Only say how long it will take.")] = False,
    screen: Annotated[bool, Option("--screen", help="Only rank the methods by NMSS, with no training.")] = False,
    jobs: Annotated[int | None, Option(min=1, max=256, help="Cells at once. [default: one per GPU, else core]")] = None,
    dask: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run the cells on.")] = None,
) -> None:
    """Compare networks and enhancements in water they have not seen. The same command carries on."""
    from trainer.research.study import report, run
    from trainer.research.study.cells import open_study
    from trainer.research.study.local import LocalRunner

    if dask and jobs:
        message = tr("--jobs is for this machine; with --dask, each worker takes one cell at a time")
        raise CrabmapError(Code.OPTION_INVALID, message)
    out = (out or Path(f"{file.stem}-results")).absolute()
    with progress_bars() as progress:
        opened = open_study(file, progress)
        run.check_folder(opened, out)
        runner = run.cluster_at(dask) if dask else LocalRunner(jobs)
        seconds = run.estimated(opened, out, runner.workers, print if estimate else note, screen)
        if estimate:
            return
        opened, screening = run.screened(opened, out, progress)
        if screen:
            table = report.write_screening(opened, screening, out)
            titles = dict(list(table.titles.items())[:_SCREENING_COLUMNS])
            narrow = replace(table, titles=titles, rows=[row[:_SCREENING_COLUMNS] for row in table.rows])
            print(narrow.as_text(), f"Wrote screening.csv and screening.png in {out}", sep="\n")
            return
        cells = opened.cells()
        failures = run.run_cells(cells, out, runner, seconds, progress, note)
        written = report.write_report(opened, screening, cells, failures, out, progress)
    advice = written.advice
    print(written.results.as_text(), *written.notes, f"{advice.headline}.", *advice.reasons, sep="\n")
    if advice.command:
        print(advice.command)
    print(f"Wrote {out / report.PAGE_NAME}")
    run.refuse_failures(cells, failures)


def explain(
    picture: Path,
    out: Annotated[Path, Option(help="The picture to write, as PNG.")],
    models: Annotated[list[str] | None, Option("--model", help="Repeat it for more. [default: slim]")] = None,
    methods: Annotated[list[str] | None, Option("--method", help="In place of a model's own. Repeat it.")] = None,
) -> None:
    """Show where a model looks: Grad-CAM and feature maps."""
    from edge.detect.model_file import load_model
    from edge.enhance import Enhancement
    from edge.media.images import read_image
    from trainer.evaluate.attention import as_png, attend

    check_output(out, ".png")
    refuse_overwrite(out, picture)
    raw = read_image(picture)
    rows = {}
    for name in models or ["slim"]:
        model = load_model(name)
        for method in map(Enhancement.named, methods) if methods else [model.info.enhancement]:
            rows[f"{name}\n{method}"] = attend(model, raw, method)
    write_bytes(out, as_png(rows))
    print(f"Wrote {out}")

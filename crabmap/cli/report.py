"""The command that writes the farm's report."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crabcore.translation import tr
from crabmap.cli.console import Store, chosen_language, console_language, progress_bars, tell, tell_table


def report(
    db: Store,
    out: Annotated[list[Path], Option(help="Ends in .html, .pdf or .csv. Give it again for each further file.")],
    season: Annotated[bool, Option("--season", help="From the season's stocking, in place of a week.")] = False,
    first_day: Annotated[str | None, Option("--from", help="The first day. [default: a week in all]")] = None,
    last_day: Annotated[str | None, Option("--to", help="The last day. [default: the last with any data]")] = None,
    pond: Annotated[str | None, Option(help="Only this pond.")] = None,
) -> None:
    """Write the farm's week or season as a page, a PDF or a table."""
    from crabmap.wiring.report import write_report
    from maps.export.report import wording
    from maps.export.report.messages import report_translator

    days = {"first_day": first_day, "last_day": last_day}
    with progress_bars() as progress:
        found = write_report(db, out, season=season, **days, pond=pond, language=chosen_language(), progress=progress)
    say = report_translator(console_language())
    sentences = [say("sentence", text=wording.headline(found, say))]
    tell(say.joined(sentences + [say("ends_with_data")] * found.period.ends_with_data))
    tell_table(wording.totals(found, say), "<<<")
    if urgent := [name for name, is_urgent in found.is_urgent.items() if is_urgent]:
        tell(say("row", label=say("is_urgent"), value=say("names").join(urgent)))
    for path in dict.fromkeys(out):
        tell(tr("Wrote {path}.", path=path))

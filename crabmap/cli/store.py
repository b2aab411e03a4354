"""Commands for looking after the store."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crabcore.times import utc_datetime
from crabcore.translation import tr
from crabmap.cli.console import Store, progress_bars, tell, tell_table

if TYPE_CHECKING:
    from maps.store.surveys import SurveyListing

_HEADINGS = (
    tr("id"),
    tr("survey day"),
    tr("start (UTC)"),
    tr("minutes"),
    tr("crabs"),
    tr("viewed m2"),
    tr("state"),
    tr("back end"),
    tr("boat"),
)


def surveys(
    db: Store,
    exclude: Annotated[list[str] | None, Option(metavar="ID", help="Leave this trip out of every map.")] = None,
    restore: Annotated[list[str] | None, Option(metavar="ID", help="Count an excluded trip again.")] = None,
) -> None:
    """List the trips, or exclude or restore one. The start of its id is enough."""
    from maps.store.database import editing, reading
    from maps.store.surveys import change_exclusions, list_surveys

    if exclude or restore:
        with editing(db) as connection:
            change = change_exclusions(connection, exclude or [], restore or [])
        for survey_id in change.excluded:
            tell(tr("Excluded survey {survey}", survey=survey_id))
        for survey_id in change.revived:
            tell(tr("The earlier survey {survey} counts again. To drop the footage, exclude it too.", survey=survey_id))
        for survey_id in change.restored:
            tell(tr("Restored survey {survey}", survey=survey_id))
        for survey_id in change.superseded:
            tell(tr("It supersedes the same footage in survey {survey}", survey=survey_id))
        return
    with reading(db) as connection:
        listed = list_surveys(connection)
    if listed:
        tell_table([_HEADINGS, *map(_survey_row, listed)], "<<<>>><<<")
    else:
        tell(tr("There are no surveys yet."))


def _survey_row(survey: "SurveyListing") -> list[str]:
    from maps.density.days import survey_day
    from maps.store.surveys import SHORT_ID

    return [
        survey.id[:SHORT_ID],
        "" if survey.lon is None else str(survey_day(survey.start_s, survey.lon)),
        f"{utc_datetime(survey.start_s):%Y-%m-%d %H:%M}",
        f"{survey.duration_s / 60:.1f}",
        str(survey.crabs_seen),
        f"{survey.area_viewed_m2:.1f}",
        survey.state,
        survey.backend,
        survey.boat,
    ]


def merge(
    sources: Annotated[list[str], Argument(metavar="STORE", help="Stores to copy from. They are not changed.")],
    db: Annotated[str, Option(help="The store to add to: a file or a PostgreSQL URL. It is made if need be.")],
) -> None:
    """Join boats' stores. Doing it again, or in another order, gives the same result."""
    from maps.store import merge as merging
    from maps.store.location import StoreLocation

    with progress_bars() as progress:
        counts = merging.merge(sources, db, progress)
    for source, count in zip(sources, counts, strict=True):
        tell(tr("New surveys from {store}: {count}", store=StoreLocation.of(source), count=count))

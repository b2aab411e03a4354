"""Commands for looking after the store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_overwrite, scratch_place
from crabcore.translation import join_messages, tr
from crabmap.cli.console import Store, note, progress_bars, tell, tell_table

if TYPE_CHECKING:
    from maps.density.listings import FeedingListing, ListingFilter, TripListing

OnePond = Annotated[str | None, Option(help="List only this pond.")]
OneDay = Annotated[str | None, Option("--date", help="List only this day. A night has its evening's date.")]
FromDay = Annotated[str | None, Option("--from", help="List the days from this one on.")]
ToDay = Annotated[str | None, Option("--to", help="List the days up to this one.")]
OneBoat = Annotated[str | None, Option(help="List only this boat.")]
ListFile = Annotated[Path | None, Option(help="Write the list to a file that ends in .csv or .json.")]

_MOST_PONDS_SHOWN = 3
_TRIP_HEADINGS = (
    tr("id"),
    tr("survey day"),
    tr("start"),
    tr("minutes"),
    tr("crabs"),
    tr("viewed m2"),
    tr("state"),
    tr("back end"),
    tr("boat"),
    tr("pond"),
)
_FEEDING_HEADINGS = (
    tr("id"),
    tr("made current"),
    tr("ration kg"),
    tr("fed kg"),
    tr("dry run kg"),
    tr("pond, boat"),
)
_NONE_MATCH = tr("Nothing in the list matches.")


def surveys(
    db: Store,
    pond: OnePond = None,
    day: OneDay = None,
    first_day: FromDay = None,
    last_day: ToDay = None,
    boat: OneBoat = None,
    out: ListFile = None,
    exclude: Annotated[list[str] | None, Option(metavar="ID", help="Leave this trip out of every map.")] = None,
    restore: Annotated[list[str] | None, Option(metavar="ID", help="Count an excluded trip again.")] = None,
) -> None:
    """List the trips, or exclude or restore one. The start of its id is enough."""
    from maps.density.listings import ListingFilter, list_trips

    only = _filter(pond, day, first_day, last_day, boat)
    if exclude or restore:
        if out or only != ListingFilter():
            message = tr("--exclude and --restore act on a whole trip, so they go with no option of the list")
            raise CrabmapError(Code.OPTION_INVALID, message)
        _change_exclusions(db, exclude or [], restore or [])
        return
    _check_list_file(out, db)
    with progress_bars() as progress:
        trips = list_trips(db, only, progress=progress)
    if out:
        from maps.export.listings import write_trips

        write_trips(trips, out)
        tell(tr("Wrote {path}. Trips: {count:,}", path=out, count=len(trips)))
    elif trips:
        tell_table([_TRIP_HEADINGS, *map(_trip_row, trips)], "<<<>>><<<<")
    else:
        tell(tr("There are no surveys yet.") if only == ListingFilter() else _NONE_MATCH)


def _change_exclusions(db: str, exclude: list[str], restore: list[str]) -> None:
    from maps.store.database import editing
    from maps.store.surveys import change_exclusions

    with editing(db) as connection:
        change = change_exclusions(connection, exclude, restore)
    for survey_id in change.excluded:
        tell(tr("Excluded survey {survey}", survey=survey_id))
    for survey_id in change.revived:
        tell(tr("The earlier survey {survey} counts again. To drop the footage, exclude it too.", survey=survey_id))
    for survey_id in change.restored:
        tell(tr("Restored survey {survey}", survey=survey_id))
    for survey_id in change.superseded:
        tell(tr("It supersedes the same footage in survey {survey}", survey=survey_id))


def _trip_row(trip: "TripListing") -> list[str]:
    from maps.density.listings import format_local
    from maps.store.surveys import SHORT_ID

    ponds: str = join_messages(tr(", "), trip.ponds[:_MOST_PONDS_SHOWN])
    if len(trip.ponds) > _MOST_PONDS_SHOWN:
        ponds = tr("{ponds} and {count} more", ponds=ponds, count=len(trip.ponds) - _MOST_PONDS_SHOWN)
    return [
        trip.id[:SHORT_ID],
        str(trip.day or ""),
        format_local(trip.start),
        f"{trip.duration_s / 60:.1f}",
        str(trip.crabs_seen),
        f"{trip.area_viewed_m2:.1f}",
        trip.state,
        trip.backend,
        trip.boat,
        ponds,
    ]


def feedings(
    db: Store,
    pond: OnePond = None,
    day: OneDay = None,
    first_day: FromDay = None,
    last_day: ToDay = None,
    boat: OneBoat = None,
    out: ListFile = None,
) -> None:
    """List the plans that were made current.

    Each is shown with the feed that was commanded.
    """
    from maps.density.listings import ListingFilter, list_fed

    only = _filter(pond, day, first_day, last_day, boat)
    _check_list_file(out, db)
    with progress_bars() as progress:
        listed = list_fed(db, only, progress=progress)
    if out:
        from maps.export.listings import write_feedings

        write_feedings(listed, out)
        tell(tr("Wrote {path}. Feedings: {count:,}", path=out, count=len(listed)))
    elif listed or only == ListingFilter():
        tell_table([_FEEDING_HEADINGS, *map(_feeding_row, listed)], "<<>>><")
    else:
        tell(_NONE_MATCH)


def _feeding_row(feeding: "FeedingListing") -> list[str]:
    from maps.density.listings import format_local
    from maps.store.surveys import SHORT_ID

    masses = [f"{kg:.2f}" for kg in (feeding.ration_kg, feeding.fed_kg, feeding.dry_run_kg)]
    where = ", ".join(name for name in (feeding.pond, feeding.boat) if name)
    return [feeding.id[:SHORT_ID], format_local(feeding.made_current), *masses, where]


def _filter(
    pond: str | None, day: str | None, first_day: str | None, last_day: str | None, boat: str | None
) -> "ListingFilter":
    from maps.density.listings import ListingFilter

    if day and (first_day or last_day):
        raise CrabmapError(Code.OPTION_INVALID, tr("give --date, or --from and --to, but not both"))
    return ListingFilter(pond, day or first_day, day or last_day, boat)


def _check_list_file(out: Path | None, db: str) -> None:
    if out:
        from maps.export.listings import LISTING_FORMATS

        LISTING_FORMATS.check(out, None)
        refuse_overwrite(out, Path(db))
        scratch_place(out.parent)


def merge(
    sources: Annotated[list[str], Argument(metavar="STORE", help="Stores to copy from. They are not changed.")],
    db: Annotated[str, Option(help="The store to add to: a file or a PostgreSQL URL. It is made if need be.")],
) -> None:
    """Join boats' stores. Doing it again, or in another order, gives the same result."""
    from maps.density.farm_index import read_index
    from maps.store import merge as merging
    from maps.store.location import StoreLocation

    with progress_bars() as progress:
        counts = merging.merge(sources, db, progress)
    for source, count in zip(sources, counts, strict=True):
        tell(tr("New surveys from {store}: {count}", store=StoreLocation.of(source), count=count))
    with progress_bars() as progress:
        try:
            read_index(db, progress)  # so that the page opens quickly
        except CrabmapError as error:
            note(tr("The merge is complete, but the store's cache is not up to date: {error}", error=error))


def backup(
    db: Store,
    out: Annotated[str, Option(metavar="FILE", help="The copy, such as backup.db. It is itself a store.")],
) -> None:
    """Copy the store to a file, even while the boat is running."""
    from crabmap.wiring.backup import back_up

    with progress_bars() as progress:
        summary = back_up(db, out, progress)
    figures = {"size_mb": summary.size_bytes / 1e6, "surveys": summary.surveys, "feedings": summary.feedings}
    tell(
        tr(
            "Wrote and checked {path}: {size_mb:,.1f} MB; surveys: {surveys:,}; feedings: {feedings:,}",
            path=out,
            **figures,
        )
    )

"""Commands for looking after the store."""

from typing import Annotated

from typer import Argument, Option

from crabmap.cli.console import Store, progress_bars


def surveys(
    db: Store,
    exclude: Annotated[list[str] | None, Option(metavar="ID", help="Leave this trip out of every map.")] = None,
    restore: Annotated[list[str] | None, Option(metavar="ID", help="Count an excluded trip again.")] = None,
) -> None:
    """List the trips, or exclude or restore one. The start of its id is enough."""
    from crabcore.times import utc_datetime
    from maps.density.days import survey_day
    from maps.store.database import editing, reading
    from maps.store.surveys import SHORT_ID, list_surveys, set_excluded

    if exclude or restore:
        with editing(db) as connection:
            lines = [f"Excluded survey {set_excluded(connection, each, True)}" for each in exclude or []]
            lines += [f"Restored survey {set_excluded(connection, each, False)}" for each in restore or []]
        print(*lines, sep="\n")
        return
    with reading(db) as connection:
        listed = list_surveys(connection)
    row = "{:8}  {:10}  {:16}  {:>7}  {:>6}  {:>9}  {:17}  {:15}  {}".format
    print(
        row("id", "survey day", "start (UTC)", "minutes", "crabs", "viewed m2", "state", "back end", "boat")
        if listed
        else "There are no surveys yet."
    )
    for each in listed:
        day = "" if each.lon is None else str(survey_day(each.start_s, each.lon))
        start = f"{utc_datetime(each.start_s):%Y-%m-%d %H:%M}"
        figures = f"{each.duration_s / 60:.1f}", each.crabs_seen, f"{each.area_viewed_m2:.1f}"
        print(row(each.id[:SHORT_ID], day, start, *figures, each.state, each.backend, each.boat))


def merge(
    sources: Annotated[list[str], Argument(metavar="STORE...", help="Stores to copy from. They are not changed.")],
    db: Annotated[str, Option(help="The store to add to: a file or a PostgreSQL URL. It is made if need be.")],
) -> None:
    """Join boats' stores. Doing it again, or in another order, gives the same result."""
    from maps.store import merge as merging
    from maps.store.location import StoreLocation

    with progress_bars() as progress:
        counts = merging.merge(sources, db, progress)
    for source, count in zip(sources, counts, strict=True):
        print(f"New surveys from {StoreLocation.of(source)}: {count}")

"""Plans that were made current, and the feed that was commanded by them."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import shapely
from sqlalchemy import Connection, Row, bindparam, func, select

from maps.records import Feeding, FeedRecord
from maps.store import schema
from maps.store.database import appending, writing
from maps.store.feed_runs import last_rows
from maps.store.location import Db

_LOCK_WAIT_S = 1.0
_NEAR_DEG = 1e-3
"""About 100 m, since a pond may have been redrawn or divided."""
_FEED = schema.feed.c
_TOTALS = select(
    func.coalesce(func.sum(_FEED.kg).filter(~_FEED.dry_run), 0.0),
    func.coalesce(func.sum(_FEED.kg).filter(_FEED.dry_run), 0.0),
    func.max(_FEED.end_s).filter(~_FEED.dry_run),
).where(_FEED.run_id.in_(bindparam("run_ids", expanding=True)))


@dataclass(frozen=True)
class FeedingTotals:
    """One feeding, with the total feed that was commanded in it."""

    id: str
    stored_s: float
    boat: str
    pond: str
    ration_kg: float
    fed_kg: float
    dry_run_kg: float
    last_fed_s: float | None


def add_feeding(connection: Connection, feeding: Feeding) -> None:
    """Add a feeding, unless the store has it."""
    if not connection.scalar(select(schema.feeding.c.id).filter_by(id=feeding.id)):
        connection.execute(schema.feeding.insert(), asdict(feeding))


def read_feeding(connection: Connection, feeding_id: str) -> Feeding:
    return Feeding(**connection.execute(select(schema.feeding).filter_by(id=feeding_id)).one()._asdict())


def list_feedings(connection: Connection, since_s: float | None = None) -> list[FeedingTotals]:
    """Every feeding, the latest last, or only those with a row since a time. It reads only the rows of those."""
    runs = _runs_by_feeding(connection)
    feeding = schema.feeding.c
    query = select(feeding.id, feeding.stored_s, feeding.boat, feeding.pond, feeding.ration_kg)
    found = []
    for row in connection.execute(query.order_by(feeding.stored_s, feeding.id)).all():
        if since_s is None or any(not 0 < last.end_s < since_s for last in runs[row.id]):  # 0 is an unknown time
            totals = connection.execute(_TOTALS, {"run_ids": [last.run_id for last in runs[row.id]]}).one()
            found.append(FeedingTotals(*row, *totals))
    return found


def feeding_ids(connection: Connection, near: shapely.Geometry | None = None) -> list[str]:
    """The ids of the feedings with no rows and then of those with some, each with the latest last.

    With `near`, those whose runs all ended far from that water are left out, so that their plans need not be read.
    """
    runs = _runs_by_feeding(connection)
    feeding = schema.feeding.c
    ids = connection.scalars(select(feeding.id).order_by(feeding.stored_s, feeding.id)).all()
    around = near and near.buffer(_NEAR_DEG)

    def ended_near(last: Row[Any]) -> bool:
        return not around or bool(shapely.contains_xy(around, last.end_lon, last.end_lat))

    return [each for each in ids if not runs[each]] + [each for each in ids if any(map(ended_near, runs[each]))]


def read_feed(connection: Connection, feeding_id: str) -> list[FeedRecord]:
    """A feeding's rows in order of time, with those of dry runs."""
    run_ids = [last.run_id for last in _runs_by_feeding(connection)[feeding_id]]
    query = select(*(_FEED[each.name] for each in fields(FeedRecord))).where(_FEED.run_id.in_(run_ids))
    return [FeedRecord(*row) for row in connection.execute(query.order_by(_FEED.start_s, _FEED.seq))]


def _runs_by_feeding(connection: Connection) -> dict[str, list[Row[Any]]]:
    """The last rows of each feeding's runs. Feed is found by its run, since only that is indexed."""
    runs = defaultdict(list)
    for last in last_rows(connection):
        runs[last.feeding_id].append(last)
    return runs


class FeedLog:
    """A writer that stores one run's rows of one feeding as they are commanded."""

    def __init__(self, db: Db, feeding: Feeding) -> None:
        self._db = db
        self._feeding = feeding
        self._key = {"run_id": str(uuid.uuid4()), "feeding_id": feeding.id}
        self._count = 0
        self._store_checked = False

    def append(self, records: Sequence[FeedRecord]) -> None:
        """Store these records in one transaction, synced to disk.

        If it fails, nothing was stored and it can be called again.
        """
        was_checked = self._store_checked
        self._store_checked = False
        transaction = appending if was_checked else writing
        with transaction(self._db, _LOCK_WAIT_S) as connection:
            add_feeding(connection, self._feeding)  # the file may have been taken off the boat
            rows = [asdict(each) | self._key | {"seq": seq} for seq, each in enumerate(records, self._count)]
            connection.execute(schema.feed.insert(), rows)
        self._count += len(records)
        self._store_checked = True

"""Plans that were made current, and the feed that was commanded by them."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields

from sqlalchemy import Connection, func, select

from maps.records import Feeding, FeedRecord
from maps.store import schema
from maps.store.database import appending, writing
from maps.store.location import Db

_LOCK_WAIT_S = 1.0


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


def list_feedings(connection: Connection) -> list[FeedingTotals]:
    """Every feeding, the latest last."""
    feeding = schema.feeding.c
    feed = schema.feed.c
    named = feeding.id, feeding.stored_s, feeding.boat, feeding.pond, feeding.ration_kg
    fed_kg = func.coalesce(func.sum(feed.kg).filter(~feed.dry_run), 0.0)
    dry_run_kg = func.coalesce(func.sum(feed.kg).filter(feed.dry_run), 0.0)
    last_fed_s = func.max(feed.end_s).filter(~feed.dry_run)
    query = select(*named, fed_kg, dry_run_kg, last_fed_s).outerjoin(schema.feed).group_by(*named)
    return [FeedingTotals(*row) for row in connection.execute(query.order_by(feeding.stored_s, feeding.id))]


def read_feed(connection: Connection, feeding_id: str) -> list[FeedRecord]:
    """A feeding's rows in order of time, with those of dry runs."""
    feed = schema.feed.c
    query = select(*(feed[each.name] for each in fields(FeedRecord))).filter_by(feeding_id=feeding_id)
    return [FeedRecord(*row) for row in connection.execute(query.order_by(feed.start_s, feed.seq))]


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

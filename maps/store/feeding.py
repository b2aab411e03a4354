"""Plans that were made current, and the feed that was commanded by them."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from itertools import starmap

from sqlalchemy import Connection, func, select

from maps.records import Feeding, FeedRecord
from maps.store import schema
from maps.store.database import appending, writing
from maps.store.location import Db

_LOCK_WAIT_S = 1.0


@dataclass(frozen=True)
class FeedingTotals:
    """What one feeding came to."""

    id: str
    stored_s: float
    boat: str
    pond: str
    ration_kg: float
    fed_kg: float
    dry_run_kg: float
    last_fed_s: float | None


def add_feeding(connection: Connection, feeding: Feeding) -> None:
    """Unless the store has it."""
    if not connection.scalar(select(schema.feeding.c.id).filter_by(id=feeding.id)):
        connection.execute(schema.feeding.insert(), asdict(feeding))


def read_feeding(connection: Connection, feeding_id: str) -> Feeding:
    return Feeding(**connection.execute(select(schema.feeding).filter_by(id=feeding_id)).one()._asdict())


def list_feedings(connection: Connection) -> list[FeedingTotals]:
    """The latest last."""
    feeding = schema.feeding.c
    feed = schema.feed.c
    named = feeding.id, feeding.stored_s, feeding.boat, feeding.pond, feeding.ration_kg
    totals_kg = (func.coalesce(func.sum(feed.kg).filter(feed.dry_run == dry_run), 0.0) for dry_run in (False, True))
    query = select(*named, *totals_kg, func.max(feed.end_s).filter(~feed.dry_run)).outerjoin(schema.feed)
    return list(
        starmap(FeedingTotals, connection.execute(query.group_by(*named).order_by(feeding.stored_s, feeding.id)))
    )


def read_feed(connection: Connection, feeding_id: str) -> list[FeedRecord]:
    """In order of time, dry runs too."""
    feed = schema.feed.c
    query = select(*(feed[each.name] for each in fields(FeedRecord))).filter_by(feeding_id=feeding_id)
    return [FeedRecord(*row) for row in connection.execute(query.order_by(feed.start_s, feed.seq))]


class FeedLog:
    """One run's rows of one feeding, stored as they are commanded."""

    def __init__(self, db: Db, feeding: Feeding) -> None:
        self._db = db
        self._feeding = feeding
        self._key = {"run_id": str(uuid.uuid4()), "feeding_id": feeding.id}
        self._count = 0
        self._sound = False

    def append(self, records: Sequence[FeedRecord]) -> None:
        """In one transaction. If it fails, nothing was stored and it can be called again."""
        was_sound = self._sound
        self._sound = False
        with (appending if was_sound else writing)(self._db, _LOCK_WAIT_S) as connection:
            add_feeding(connection, self._feeding)  # the file may have been taken off the boat
            rows = [asdict(each) | self._key | {"seq": seq} for seq, each in enumerate(records, self._count)]
            connection.execute(schema.feed.insert(), rows)
        self._count = self._count + len(records)
        self._sound = True

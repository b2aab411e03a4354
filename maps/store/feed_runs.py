"""The commanded feed, a run at a time. The table has millions of rows in a season, and only its key is indexed."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sqlalchemy import Connection, Integer, Row, Select, bindparam, cast, func, select

from maps.store.read import read_numbers
from maps.store.schema import feed

_NUMBERS = ("start_s", "end_s", "start_lat", "start_lon", "end_lat", "end_lon", "kg")
_RUN = select(*(feed.c[name] for name in _NUMBERS), cast(feed.c.dry_run, Integer).label("dry_run"))
_RUN = _RUN.where(feed.c.run_id == bindparam("run_id")).order_by(feed.c.seq)
_FEEDING = select(feed.c.feeding_id).where(feed.c.run_id == bindparam("run_id")).limit(1)


def list_runs(connection: Connection) -> dict[str, int]:
    """The number of each run's last row."""
    return {row[0]: row[1] for row in connection.execute(_last_seqs())}


def last_rows(connection: Connection) -> list[Row[Any]]:
    """The `run_id`, `feeding_id`, time and place of each run's last row."""
    last = _last_seqs().subquery()
    row = feed.alias()
    query = select(row.c.run_id, row.c.feeding_id, row.c.end_s, row.c.end_lat, row.c.end_lon)
    # An outer join, so that the database cannot choose to begin with the long table.
    query = query.select_from(last.outerjoin(row, (row.c.run_id == last.c.id) & (row.c.seq == last.c.seq)))
    return list(connection.execute(query))


def _last_seqs() -> Select:
    """It steps from run to run along the key, where GROUP BY would read every row."""
    runs = select(func.min(feed.c.run_id).label("id")).cte(recursive=True)
    following = select(func.min(feed.c.run_id)).where(feed.c.run_id > runs.c.id).scalar_subquery()
    runs = runs.union_all(select(following).where(runs.c.id.is_not(None)))
    last_seq = select(func.max(feed.c.seq)).where(feed.c.run_id == runs.c.id).scalar_subquery()
    return select(runs.c.id, last_seq.label("seq")).where(runs.c.id.is_not(None))


def feeding_of_run(connection: Connection, run_id: str) -> str:
    """A run has the rows of one feeding."""
    return str(connection.scalar(_FEEDING, {"run_id": run_id}))


def read_runs(connection: Connection, run_ids: Iterable[str]) -> np.ndarray:
    """The times, places, `kg` and `dry_run` of these runs' rows, as a structured array."""
    none = np.empty(0, [(name, float) for name in (*_NUMBERS, "dry_run")])
    return np.concatenate([none, *(read_numbers(connection, _RUN, {"run_id": run_id}) for run_id in run_ids)])

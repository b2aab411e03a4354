"""Summaries of a store's long tables, kept in a file beside it. They can always be worked out again."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress

from crabcore import VERSION
from maps.store.location import Db, StoreLocation

_APPLICATION_ID = int.from_bytes(b"crab", "big")
_LOCK_WAIT_S = 2.0


class SummaryCache:
    """A cache of one kind of summary. Where its file cannot be used, it holds nothing, which only costs time.

    Each summary has a key, and a state that says what it was made from. One whose state differs is out of date.
    """

    def __init__(self, db: Db, kind: str, revision: object) -> None:
        """`revision` changes whenever the summary's layout or method does."""
        self._path = StoreLocation.of(db).cache_path
        self._kind = kind
        self._edition = f"{VERSION} {revision}"

    def load(self) -> dict[str, tuple[str, bytes]]:
        """The state and the content of each summary, by its key."""
        query = "SELECT key, state, content FROM summary WHERE kind = ? AND edition = ?"
        if self._path.exists():
            with suppress(sqlite3.Error, OSError), self._opened() as connection:
                return {row[0]: row[1:] for row in connection.execute(query, (self._kind, self._edition))}
        return {}

    def save(self, summaries: Mapping[str, tuple[str, bytes]]) -> None:
        rows = [(self._kind, key, self._edition, *summary) for key, summary in summaries.items()]
        if rows:
            with suppress(sqlite3.Error, OSError), self._opened() as connection:
                connection.executemany("REPLACE INTO summary VALUES (?, ?, ?, ?, ?)", rows)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        is_new = not self._path.exists() or not self._path.stat().st_size
        with closing(sqlite3.connect(self._path, _LOCK_WAIT_S)) as connection, connection:
            if is_new:
                connection.executescript(
                    f"BEGIN IMMEDIATE; PRAGMA application_id = {_APPLICATION_ID};"
                    "CREATE TABLE IF NOT EXISTS summary (kind, key, edition, state, content, PRIMARY KEY (kind, key));"
                    "COMMIT"
                )
            if connection.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                raise FileExistsError(self._path)  # another program's file is left alone
            yield connection

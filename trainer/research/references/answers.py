"""What each observer has chosen, and so what they see next."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError

_TABLES = """
CREATE TABLE IF NOT EXISTS observer (name TEXT PRIMARY KEY, finished INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS choice (
    observer TEXT, turn INTEGER, picture INTEGER, winner INTEGER, loser INTEGER, by_score INTEGER,
    PRIMARY KEY (observer, turn));
CREATE TABLE IF NOT EXISTS removal (observer TEXT, picture INTEGER, PRIMARY KEY (observer, picture));
"""


def shuffled(count: int, *key: object) -> list[int]:
    """Shuffle the numbers below `count` by a key.

    The order is the same on every machine and in every release, which a random generator does not promise.
    """
    return sorted(range(count), key=lambda each: hashlib.sha256(":".join(map(str, (*key, each))).encode()).digest())


@dataclass(frozen=True)
class CandidatePair:
    """Two methods' results for one picture, for an observer to choose between."""

    turn: int
    picture: int
    sides: tuple[int, int]
    """The methods on the left and on the right."""


class ObserverChoices:
    """The database of the observers' choices."""

    def __init__(self, path: Path, pictures: int, methods: int) -> None:
        self._path = path
        self.pictures = pictures
        self.rounds = methods - 1
        self.turns = pictures * self.rounds
        with self._open() as db:
            db.executescript(_TABLES)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, 30)) as db, db:
                yield db
        except sqlite3.DatabaseError as error:
            raise CrabmapError(Code.SELECTION_INVALID, f"cannot use {self._path}: {error}") from error

    def observers(self) -> dict[str, bool]:
        """Return each observer's name, with whether they have finished."""
        with self._open() as db:
            return {name: bool(done) for name, done in db.execute("SELECT name, finished FROM observer ORDER BY name")}

    def join(self, observer: str) -> None:
        with self._open() as db:
            db.execute("INSERT OR IGNORE INTO observer (name) VALUES (?)", [observer])

    def order(self, observer: str) -> list[int]:
        return shuffled(self.pictures, observer)

    def next_pair(self, observer: str) -> CandidatePair | None:
        """Return the pair to show next. The winner stays on its side, and the next method takes the loser's place."""
        with self._open() as db:
            (turn,) = db.execute("SELECT count(*) FROM choice WHERE observer = ?", [observer]).fetchone()
            query = "SELECT winner FROM choice WHERE observer = ? AND turn >= ? ORDER BY turn"
            winners = [winner for (winner,) in db.execute(query, [observer, turn - turn % self.rounds])]
        if turn >= self.turns:
            return None
        picture = self.order(observer)[turn // self.rounds]
        left, right, *waiting = shuffled(self.rounds + 1, observer, picture)
        for winner, newcomer in zip(winners, waiting, strict=False):
            left, right = (left, newcomer) if winner == left else (newcomer, right)
        return CandidatePair(turn, picture, (left, right))

    def choose(self, observer: str, pair: CandidatePair, winner: int, by_score: bool) -> None:
        """Record a choice. A second answer to the same pair is ignored."""
        row = [observer, pair.turn, pair.picture, winner, sum(pair.sides) - winner, by_score]
        with self._open() as db:
            db.execute("INSERT OR IGNORE INTO choice VALUES (?, ?, ?, ?, ?, ?)", row)

    def undo(self, observer: str, turn: int) -> None:
        """Takes back the choice before `turn`, if that is the last one."""
        last = "SELECT max(turn) FROM choice WHERE observer = :who"
        with self._open() as db:
            db.execute(
                f"DELETE FROM choice WHERE observer = :who AND turn = :turn AND turn = ({last})",
                {"who": observer, "turn": turn - 1},
            )

    def winners(self, observer: str) -> dict[int, int]:
        """Return the winning method of each picture whose methods have all been compared."""
        with self._open() as db:
            query = "SELECT picture, winner FROM choice WHERE observer = ? AND (turn + 1) % ? = 0"
            return dict(db.execute(query, [observer, self.rounds]).fetchall())

    def removed(self, observer: str) -> set[int]:
        with self._open() as db:
            return {picture for (picture,) in db.execute("SELECT picture FROM removal WHERE observer = ?", [observer])}

    def set_removed(self, observer: str, picture: int, removed: bool) -> None:
        add = "INSERT OR IGNORE INTO removal VALUES (?, ?)"
        drop = "DELETE FROM removal WHERE observer = ? AND picture = ?"
        with self._open() as db:
            db.execute(add if removed else drop, [observer, picture])

    def set_finished(self, observer: str, finished: bool) -> None:
        with self._open() as db:
            db.execute("UPDATE observer SET finished = ? WHERE name = ?", [finished, observer])

    def share_by_score(self) -> float:
        """Return the share of choices that were left to P_Score, among the observers who have finished."""
        query = "SELECT avg(by_score) FROM choice JOIN observer ON observer = name WHERE finished"
        with self._open() as db:
            return float(db.execute(query).fetchone()[0] or 0)

"""Adding a survey to the store."""

import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from itertools import count
from typing import Any

from sqlalchemy import Connection, Table

from crabcore import VERSION
from maps.records import Effort, Gap, Picture, Record, Survey
from maps.store import schema
from maps.store.edits import later_than_all
from maps.store.supersede import supersede

MAX_SIGHTING_PICTURES = 300
MAX_FRAME_PICTURES = 100
_ROWS_AT_ONCE = 2000


def add_survey(connection: Connection, survey: Survey, records: Iterable[Record]) -> list[str]:
    """Store a whole survey. Returns the ids of the surveys that it supersedes, wholly or in part."""
    writer = _Writer(connection, survey.id)
    stamp = {"software": VERSION, "stored_s": later_than_all(connection, schema.survey)}
    connection.execute(schema.survey.insert(), _columns(survey, schema.survey) | stamp)
    for footage in survey.footage:
        connection.execute(schema.footage.insert(), asdict(footage) | {"survey_id": survey.id})
    for record in records:
        writer.add(record)
    writer.finish()
    return supersede(connection, survey.id)


def _columns(record: object, table: Table) -> dict[str, Any]:
    return {name: value for name, value in vars(record).items() if name in table.columns}


class _Writer:
    def __init__(self, connection: Connection, survey_id: str) -> None:
        self._connection, self._survey_id = connection, survey_id
        self._sequences: dict[Table, count[int]] = defaultdict(count)
        self._waiting: dict[Table, list[dict[str, Any]]] = defaultdict(list)
        rng = random.Random(survey_id)
        self._crabs, self._frames = (
            _Reservoir(MAX_SIGHTING_PICTURES, rng),
            _Reservoir(MAX_FRAME_PICTURES, rng),
        )

    def add(self, record: Record) -> None:
        if isinstance(record, Gap):
            self._insert(schema.gap, record, cause=record.cause.value)
        else:
            self._add_effort(record)

    def finish(self) -> None:
        for picture, owner in self._crabs.kept + self._frames.kept:
            self._insert(schema.picture, picture, **{"sighting_seq": None} | owner)
        self._flush()

    def _add_effort(self, effort: Effort) -> None:
        effort_seq = self._insert(schema.effort, effort, height_source=effort.height_source.value)
        self._frames.offer(effort.picture, effort_seq=effort_seq)
        for sighting in effort.sightings:
            sighting_seq = self._insert(schema.sighting, sighting, effort_seq=effort_seq)
            self._crabs.offer(sighting.picture, effort_seq=effort_seq, sighting_seq=sighting_seq)

    def _insert(self, table: Table, record: object, **more: Any) -> int:
        seq = next(self._sequences[table])
        self._waiting[table].append(_columns(record, table) | more | {"survey_id": self._survey_id, "seq": seq})
        if len(self._waiting[table]) >= _ROWS_AT_ONCE:
            self._flush()
        return seq

    def _flush(self) -> None:
        for table in schema.metadata.sorted_tables:  # each after those that it refers to
            if rows := self._waiting.pop(table, None):
                self._connection.execute(table.insert(), rows)


class _Reservoir:
    """A uniformly random sample of a stream, of at most `capacity`."""

    def __init__(self, capacity: int, rng: random.Random) -> None:
        self._capacity, self._rng, self._offered = capacity, rng, 0
        self.kept: list[tuple[Picture, dict[str, int]]] = []

    def offer(self, picture: Picture | None, **owner: int) -> None:
        if picture is None:
            return
        self._offered += 1
        if len(self.kept) < self._capacity:
            self.kept.append((picture, owner))
        elif (slot := self._rng.randrange(self._offered)) < self._capacity:
            self.kept[slot] = (picture, owner)

"""Adding a survey to the store."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, Table

from crabcore import VERSION
from maps.records import Effort, Gap, Picture, Record, Survey
from maps.store import schema
from maps.store.edits import later_than_all
from maps.store.supersede import supersede

MAX_SIGHTING_PICTURES = 300
MAX_FRAME_PICTURES = 100
_PICTURE_SEQS = {
    "sighting pictures": range(MAX_SIGHTING_PICTURES),
    "frame pictures": range(MAX_SIGHTING_PICTURES, MAX_SIGHTING_PICTURES + MAX_FRAME_PICTURES),
}
_ROWS_AT_ONCE = 2000

Written = Counter[str]
"""How many rows of each table, and offers of each kind of picture, a survey has had."""


def add_survey(connection: Connection, survey: Survey, records: Iterable[Record]) -> list[str]:
    """Store a whole survey. Returns the ids of the surveys that it supersedes, wholly or in part."""
    begin_survey(connection, survey, later_than_all(connection, schema.survey))
    add_records(connection, survey.id, records, Written())
    return supersede(connection, survey.id)


def begin_survey(connection: Connection, survey: Survey, stored_s: float) -> None:
    stamp = {"software": VERSION, "stored_s": stored_s}
    connection.execute(schema.survey.insert(), _columns(survey, schema.survey) | stamp)
    for footage in survey.footage:
        connection.execute(schema.footage.insert(), asdict(footage) | {"survey_id": survey.id})


def add_records(connection: Connection, survey_id: str, records: Iterable[Record], before: Written) -> Written:
    """Add records to a survey, and return its new counts.

    `before` is left as it is, for a caller whose transaction fails.
    """
    writer = _RecordWriter(connection, survey_id, before.copy())
    for record in records:
        writer.add(record)
    writer.finish()
    return writer.written


def _columns(record: object, table: Table) -> dict[str, Any]:
    return {name: value for name, value in vars(record).items() if name in table.columns}


class _RecordWriter:
    def __init__(self, connection: Connection, survey_id: str, written: Written) -> None:
        self._connection = connection
        self._survey_id = survey_id
        self.written = written
        self._waiting: dict[Table, list[dict[str, Any]]] = defaultdict(list)
        self._pictures: dict[int, dict[str, Any]] = {}

    def add(self, record: Record) -> None:
        if isinstance(record, Gap):
            self._insert(schema.gap, record, cause=record.cause.value)
        else:
            self._add_effort(record)

    def finish(self) -> None:
        self._flush()
        if self._pictures:
            picture = schema.picture
            replaced = picture.c.survey_id == self._survey_id, picture.c.seq.in_(self._pictures)
            self._connection.execute(picture.delete().where(*replaced))
            self._connection.execute(picture.insert(), list(self._pictures.values()))

    def _add_effort(self, effort: Effort) -> None:
        effort_seq = self._insert(schema.effort, effort, height_source=effort.height_source.value)
        self._offer("frame pictures", effort.picture, effort_seq, None)
        for sighting in effort.sightings:
            sighting_seq = self._insert(schema.sighting, sighting, effort_seq=effort_seq)
            self._offer("sighting pictures", sighting.picture, effort_seq, sighting_seq)

    def _offer(self, kind: str, picture: Picture | None, effort_seq: int, sighting_seq: int | None) -> None:
        """Reservoir sampling: at every moment, those kept are a uniformly random sample of those offered."""
        if picture is None:
            return
        seqs = _PICTURE_SEQS[kind]
        slot = self.written[kind]
        self.written[kind] += 1
        if slot >= len(seqs):
            slot = random.Random(f"{self._survey_id} {kind} {slot}").randrange(slot + 1)
        if slot < len(seqs):
            key = {"survey_id": self._survey_id, "seq": seqs[slot]}
            self._pictures[seqs[slot]] = vars(picture) | key | {"effort_seq": effort_seq, "sighting_seq": sighting_seq}

    def _insert(self, table: Table, record: object, **more: Any) -> int:
        seq = self.written[table.name]
        self.written[table.name] += 1
        self._waiting[table].append(_columns(record, table) | more | {"survey_id": self._survey_id, "seq": seq})
        if len(self._waiting[table]) >= _ROWS_AT_ONCE:
            self._flush()
        return seq

    def _flush(self) -> None:
        for table in schema.metadata.sorted_tables:  # each after those that it refers to
            if rows := self._waiting.pop(table, None):
                self._connection.execute(table.insert(), rows)

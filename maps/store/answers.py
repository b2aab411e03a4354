"""The pictures that a person can be asked about, and the answers. The latest answer about a picture holds."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, func, or_, select

from maps.store.edits import add_edit
from maps.store.schema import answer, picture, sighting


@dataclass(frozen=True)
class PictureSubject:
    """The sighting or the stretch of bottom that a picture shows.

    A picture's own number will not do, since a live survey gives that to a later picture.
    """

    survey_id: str
    effort_seq: int
    sighting_seq: int | None = None
    """None for a stretch of bottom."""


Verdict = dict[str, Any]


def askable(connection: Connection, survey_ids: Collection[str]) -> list[PictureSubject]:
    """The pictures that can be asked about.

    A whole frame from a store of format 1 does not say what was counted on it, and is left out.
    """
    query = select(picture.c.survey_id, picture.c.effort_seq, picture.c.sighting_seq).where(
        picture.c.survey_id.in_(survey_ids), or_(picture.c.sighting_seq.is_not(None), picture.c.counted.is_not(None))
    )
    return [PictureSubject(*row) for row in connection.execute(query.order_by(picture.c.survey_id, picture.c.seq))]


def picture_of(connection: Connection, subject: PictureSubject) -> Row[Any] | None:
    return connection.execute(select(picture).filter_by(**vars(subject))).first()


def mean_size_m(connection: Connection, survey_id: str) -> float | None:
    return connection.scalar(select(func.avg(sighting.c.size_m)).where(sighting.c.survey_id == survey_id))


def read_answers(connection: Connection, survey_ids: Collection[str] | None = None) -> dict[PictureSubject, Verdict]:
    query = select(answer).order_by(answer.c.stored_s, answer.c.id)
    rows = connection.execute(query if survey_ids is None else query.where(answer.c.survey_id.in_(survey_ids)))
    return {PictureSubject(row.survey_id, row.effort_seq, row.sighting_seq): row.verdict for row in rows}


def add_answer(connection: Connection, subject: PictureSubject, picture_seq: int, verdict: Verdict) -> None:
    add_edit(connection, answer, **vars(subject), picture_seq=picture_seq, verdict=verdict)

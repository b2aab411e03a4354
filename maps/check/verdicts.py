"""From a person's reply to the verdict that is stored.

A verdict has all that the correction needs, since a live survey may go on to replace its picture.
"""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt
from sqlalchemy import Connection

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from maps.check.stretch import Stretch
from maps.store.answers import PictureSubject, Verdict, add_answer, picture_of

MAX_TAPS = 50
_Place = Annotated[float, Field(ge=-1000, le=2000)]


class CheckReply(BaseModel):
    """A person's reply about one picture."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    sure: bool = True
    crab: bool | None = None
    """Of a sighting."""
    missed_xyxy: list[tuple[_Place, _Place, _Place, _Place]] = Field(default=[], max_length=MAX_TAPS)
    """Of a stretch: the crabs that were not counted. A box is centred on its crab, and may cross the edge."""
    not_crabs: list[NonNegativeInt] = Field(default=[], max_length=MAX_TAPS)
    """Of a stretch: indices into its counted crabs. Only the training set uses them."""


class PictureGoneError(CrabmapError):
    """The error for a picture that a live survey has replaced."""


def record_reply(connection: Connection, subject: PictureSubject, reply: CheckReply) -> None:
    picture = picture_of(connection, subject)
    if picture is None:
        raise PictureGoneError(Code.PICTURE_GONE, tr("that picture is no longer in the survey's sample"))
    if subject.sighting_seq is not None:
        if reply.sure and reply.crab is None:
            raise CrabmapError(Code.ANSWER_INVALID, tr("an answer about a sighting must say whether it is a crab"))
        verdict: Verdict = {"crab": reply.crab if reply.sure else None}
    elif picture.counted is None:
        message = tr("that picture does not say what was counted on it; replay its footage")
        raise CrabmapError(Code.ANSWER_INVALID, message)
    else:
        verdict = _stretch_verdict(Stretch(**picture.counted), reply)
    add_answer(connection, subject, picture.seq, verdict)


def _stretch_verdict(stretch: Stretch, reply: CheckReply) -> Verdict:
    if not reply.sure:
        return {"missed": None}
    if any(index >= len(stretch.crabs_xyxy) for index in reply.not_crabs):
        raise CrabmapError(Code.ANSWER_INVALID, tr("the answer names a box that the picture does not have"))
    if any(right <= left or bottom <= top for left, top, right, bottom in reply.missed_xyxy):
        raise CrabmapError(Code.ANSWER_INVALID, tr("the answer has a box with no area"))
    return {
        # A crab on bottom that gave no effort was left out together with that bottom, and is no miss.
        "missed": sum(map(stretch.holds, reply.missed_xyxy)),
        "area_m2": stretch.area_m2,
        "missed_xyxy": [[round(value, 1) for value in box] for box in reply.missed_xyxy],
        "not_crabs": sorted(set(reply.not_crabs)),
    }

"""The field check's questions and answers."""

import base64
import math
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from flask import Blueprint, Response, g, render_template, request
from pydantic import BaseModel, Field

from crabmap.serve.forms import map_request, written
from crabmap.serve.state import app_state
from edge.enhance import Enhancement
from edge.media.images import encode
from maps.check.correction import LEAST_ANSWERS, check_of
from maps.check.sample import WANTED_ANSWERS, SampleStratum, questions
from maps.check.stretch import Stretch
from maps.check.training_set import write_training_set
from maps.check.verdicts import MAX_TAPS, CheckReply, PictureGoneError, record_reply
from maps.density.read import read_sample_of
from maps.export.map.finding import check_state
from maps.store.answers import PictureSubject, mean_size_m, picture_of
from maps.store.database import editing, reading

routes = Blueprint("check", __name__)
_USUAL_SIZE_M = 0.15


class _Question(BaseModel):
    survey_id: str = Field(pattern=r"^[\w-]{1,36}$")
    effort_seq: int = Field(ge=0, lt=2**31)
    sighting_seq: int | None = Field(default=None, ge=0, lt=2**31)

    def subject(self) -> PictureSubject:
        return PictureSubject(self.survey_id, self.effort_seq, self.sighting_seq)


class _Answer(_Question):
    reply: CheckReply


@routes.get("/check")
def page() -> str:
    with app_state().working():
        sample = read_sample_of(app_state().db, map_request())
    sightings = _next_questions(sample.sightings)
    stretches = _next_questions(sample.stretches)
    # The least of both kinds comes first, so that whoever stops early has a rough check, and not half of a good one.
    rough = sightings[:LEAST_ANSWERS] + stretches[:LEAST_ANSWERS]
    ordered = rough + stretches[LEAST_ANSWERS:] + sightings[LEAST_ANSWERS:]
    return render_template(
        "check.html",
        state=check_state(check_of(sample), g.say),
        checkable=any(part.unasked or part.answers for part in sample.stretches),
        questions=[asdict(each) for each in ordered],
        rough=len(rough),
        most_taps=MAX_TAPS,
        where={name: request.args.get(name) for name in ("pond", "day")},
    )


def _next_questions(parts: list[SampleStratum]) -> list[PictureSubject]:
    """Enough to complete a check, or as many again if it is complete."""
    lacking = WANTED_ANSWERS - sum(len(part.answers) for part in parts)
    return questions(parts, max(lacking, LEAST_ANSWERS) if lacking > 0 else WANTED_ANSWERS)


@routes.get("/check/question")
def question() -> dict[str, Any]:
    """One question's pictures. It does not say how confident the detector was, which would sway the answer."""
    subject = _Question.model_validate(request.args.to_dict()).subject()
    with app_state().working(), reading(app_state().db) as connection:
        picture = picture_of(connection, subject)
        size_m = mean_size_m(connection, subject.survey_id)
    if picture is None:
        return {"gone": True}
    bgr = cv2.imdecode(np.frombuffer(picture.jpeg, np.uint8), cv2.IMREAD_COLOR)
    if bgr is None:
        return {"gone": True}
    enhanced = Enhancement.named("two-step").build_fast()(bgr)
    shown = {
        "pictures": {"raw": _data_url(picture.jpeg), "enhanced": _data_url(encode(enhanced, ".jpg", 85))},
        "size_px": bgr.shape[1::-1],
        "counted_xyxy": picture.boxes_xyxy,
    }
    if picture.counted:
        stretch = Stretch(**picture.counted)
        crab_px = (size_m or _USUAL_SIZE_M) / math.sqrt(stretch.m2_per_px)
        shown |= {"counted_xyxy": stretch.crabs_xyxy, "crab_px": crab_px}
    return shown


def _data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


@routes.post("/check/answer")
def answer() -> dict[str, Any]:
    given = _Answer.model_validate(request.get_json())
    try:
        with app_state().working(), editing(app_state().db) as connection:
            record_reply(connection, given.subject(), given.reply)
    except PictureGoneError:
        return {"stored": False}
    return {"stored": True}


@routes.get("/check/training-set")
def training_set() -> Response:
    def write(path: Path) -> None:
        folder = path.parent / "answers"
        write_training_set(app_state().db, folder, app_state().progress)
        shutil.make_archive(str(path.with_suffix("")), "zip", folder.parent, folder.name)

    with app_state().working():
        return written("answers", ".zip", write)

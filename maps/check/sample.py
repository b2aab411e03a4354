"""Which pictures to ask about, and how much of a map each answer stands for.

Every survey keeps the same number of pictures however long it was, and one may cover several ponds or grow after it
was checked. So a map's effort is cut into strata, each a run of one survey, and an answer stands only for its stratum.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Connection

from maps.store.answers import PictureSubject, Verdict, askable, read_answers
from maps.store.supersede import Reel

WANTED_ANSWERS = 100
"""Of each kind."""
_STRATA = 10
_LEAST_PICTURES = 5
"""To a stratum, on average."""


@dataclass
class SampleStratum:
    """A run of one survey, with the pictures that stand for it."""

    size: float
    """Its sightings, or its searched bottom in m2."""
    unasked: list[PictureSubject] = field(default_factory=list)
    answers: list[tuple[Verdict, float]] = field(default_factory=list)
    """Each with the searched bottom of its effort row."""


@dataclass(frozen=True)
class CheckSample:
    """The strata of a map's field check, for each of the two kinds of question."""

    sightings: list[SampleStratum]
    stretches: list[SampleStratum]


def read_sample(
    connection: Connection, efforts: np.ndarray, reels: Sequence[Reel], to_ask: bool = False
) -> CheckSample:
    """The sample for a map's effort rows. Unless it is `to_ask` questions, a map with no answer gets an empty one."""
    own_reels = defaultdict(list)
    for index in np.unique(efforts["reel"]).tolist():
        own_reels[reels[index].survey_id].append(index)
    answers = read_answers(connection, list(own_reels))
    sample = CheckSample([], [])
    if not answers and not to_ask:
        return sample
    subjects = defaultdict(list)
    for subject in dict.fromkeys([*askable(connection, list(own_reels)), *answers]):
        subjects[subject.survey_id, subject.sighting_seq is None].append(subject)
    totals = {size: efforts[size].sum() for size in ("crabs", "searched_m2")}
    for survey_id, indices in own_reels.items():
        rows = efforts[np.isin(efforts["reel"], indices)]
        rows = rows[np.argsort(rows["seq"])]
        for strata, size in ((sample.sightings, "crabs"), (sample.stretches, "searched_m2")):
            if rows[size].any():
                most = round(_STRATA * rows[size].sum() / totals[size])
                strata += _stratify(rows, rows[size], most, subjects[survey_id, size == "searched_m2"], answers)
    return sample


def _stratify(
    rows: np.ndarray,
    sizes: np.ndarray,
    most: int,
    subjects: list[PictureSubject],
    answers: dict[PictureSubject, Verdict],
) -> list[SampleStratum]:
    """One survey's rows, in order, as runs of about equal size."""
    row_of = {seq: index for index, seq in enumerate(rows["seq"].tolist())}
    subjects = [subject for subject in subjects if subject.effort_seq in row_of]
    count = max(1, min(most, len(subjects) // _LEAST_PICTURES))
    owners = np.minimum(count * (np.cumsum(sizes) - sizes / 2) // sizes.sum(), count - 1).astype(int)
    if pictured := sorted({owners[row_of[subject.effort_seq]] for subject in subjects}):
        # A run that happens to have no picture could never be checked, so it joins the next that has.
        owners = np.take(pictured, np.searchsorted(pictured, owners), mode="clip")
    strata = [SampleStratum(size) for size in np.bincount(owners, sizes, count).tolist()]
    for subject in subjects:
        row = row_of[subject.effort_seq]
        if subject in answers:
            strata[owners[row]].answers.append((answers[subject], float(rows["searched_m2"][row])))
        else:
            strata[owners[row]].unasked.append(subject)
    return [stratum for stratum in strata if stratum.size]


def questions(strata: Sequence[SampleStratum], count: int = WANTED_ANSWERS) -> list[PictureSubject]:
    """The pictures to ask about next, in order.

    They are drawn at random within each stratum. Wherever the person stops, the strata have answers in proportion to
    their sizes. The same store gives the same questions, so that opening the page again does not draw others.
    """
    queue = []
    for stratum in strata:
        shuffled = sorted(stratum.unasked, key=lambda subject: random.Random(repr(subject)).random())
        for had, subject in enumerate(shuffled, len(stratum.answers)):
            queue.append((had / stratum.size, -stratum.size, subject))
    return [subject for *_, subject in sorted(queue, key=lambda entry: entry[:2])[:count]]

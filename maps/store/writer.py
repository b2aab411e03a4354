"""Committing records on a thread of its own, so that a locked or full store never holds up the count."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import describe_error
from crabcore.translation import Message, tr
from maps.records import Effort, FeedRecord, Gap, GapCause, Record
from maps.store.appender import SurveyAppender
from maps.store.feeding import FeedLog

MOST_WAITING = 20_000
"""Records: nearly three hours of two cameras. Past that, the time becomes a gap."""
_MOST_WITH_PICTURES = 600
_MOST_AT_ONCE = 500
_RETRY_S = 0.5


class StoreWriter:
    """A queue of records, and the thread that commits them to the store."""

    def __init__(self, most_waiting: int = MOST_WAITING) -> None:
        self.problem: Message | None = None
        self._most_waiting = most_waiting
        self._waiting: list[tuple[SurveyAppender | FeedLog, Any]] = []
        self._lost: dict[tuple[SurveyAppender, str], Gap] = {}
        self._changed = threading.Condition()
        self._closing = False
        self.thread = threading.Thread(target=self._run, name="store", daemon=True)
        self.thread.start()

    @property
    def backlog(self) -> int:
        return len(self._waiting) + len(self._lost)

    def add(self, survey: SurveyAppender, records: Sequence[Record]) -> None:
        with self._changed:
            for record in records:
                if len(self._waiting) < self._most_waiting:
                    kept = record if self.backlog < _MOST_WITH_PICTURES else _without_pictures(record)
                    self._waiting.append((survey, kept))
                else:
                    start_s = self._lost.get((survey, record.camera), record).start_s
                    self._lost[survey, record.camera] = Gap(record.camera, start_s, record.end_s, GapCause.NO_STORE)
                self._changed.notify()

    def add_feed(self, log: FeedLog, feed: FeedRecord) -> None:
        """Queue a row of feed. None is ever dropped, since a ration bounds them."""
        with self._changed:
            self._waiting.append((log, feed))
            self._changed.notify()

    def close(self, wait_s: float = 10.0) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self.thread.join(wait_s)
        if not self._waiting:
            return
        message = tr("the last {count} rows were not stored: {problem}", count=self.backlog, problem=self.problem)
        if not isinstance(self._waiting[0][0], FeedLog):
            message = tr("{problem}; replay the recording", problem=message)
        raise CrabmapError(Code.STORE_UNUSABLE, message)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing)
                if not self._waiting:
                    return
                survey = self._waiting[0][0]
                batch = list(takewhile(lambda each: each[0] is survey, self._waiting[:_MOST_AT_ONCE]))  # noqa: B023
            try:
                survey.append([record for _, record in batch])
            except (CrabmapError, OSError) as error:
                self.problem = describe_error(error)
                time.sleep(_RETRY_S)
                continue
            with self._changed:
                del self._waiting[: len(batch)]
                self.problem = None
                self._waiting += [(survey, gap) for (survey, _), gap in self._lost.items()]
                self._lost.clear()


def _without_pictures(record: Record) -> Record:
    if not isinstance(record, Effort):
        return record
    return replace(record, picture=None, sightings=tuple(replace(each, picture=None) for each in record.sightings))

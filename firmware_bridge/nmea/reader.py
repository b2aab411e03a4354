"""From bytes to readings. The sentences that share a time of day are one epoch and give one fix."""

import datetime
from typing import Any

from firmware_bridge.nmea.calendar import DAY_S, EARLIEST_LOG_DATE, DateResolver
from firmware_bridge.nmea.framing import SentenceFramer
from firmware_bridge.nmea.sentences import DEPTH_KINDS, HEADING_KINDS, POSITION_KINDS, Sentence, parse
from firmware_bridge.readings import Depth, Fix, FixQuality, Heading, NoFix, Reading

_MAX_EPOCH_SENTENCES = 500
_MAX_EPOCH_S = 3.0
_ZDA_GOOD_FOR_S = 5.0


class NmeaReader:
    """A parser that turns NMEA bytes into readings.

    Feed it chunks of any size. An epoch's readings come out when the next epoch begins, or on `flush`.
    """

    def __init__(self, near_s: float | None = None, earliest: datetime.date = EARLIEST_LOG_DATE) -> None:
        """`near_s`, within 12 hours of the first fix, dates the fixes that come before any date."""
        self.sentence_count = 0
        self.has_old_sentences = False
        self._framer = SentenceFramer()
        self._dates = DateResolver(earliest, near_s)
        self.time_of_day_s: float | None = None
        self._epoch: list[Sentence] = []
        self._zda_s: float | None = None
        self._variation_deg = 0.0

    @property
    def kinds(self) -> set[str]:
        """The kinds of sentence in the current epoch."""
        return {sentence.kind for sentence in self._epoch}

    def feed(self, data: bytes) -> list[Reading]:
        sentences = filter(None, map(parse, self._framer.feed(data)))
        return [reading for sentence in sentences for reading in self.add_sentence(sentence)]

    def add_sentence(self, sentence: Sentence) -> list[Reading]:
        """Add a sentence, and return the readings of the epoch that it ends, if it ends one."""
        self.sentence_count += 1
        self.has_old_sentences |= sentence.is_old and not sentence.void
        if sentence.kind == "ZDA":  # its clock may be the sender's and not the fix's, so it opens no epoch
            if sentence.time_of_day_s is not None and "date" in sentence.values:
                self._zda_s = self._dates.on_date(sentence.values["date"], sentence.time_of_day_s)
            return []
        if sentence.kind in POSITION_KINDS and sentence.time_of_day_s is None:
            return self.flush() if sentence.void else []
        opens_epoch = sentence.time_of_day_s not in (None, self.time_of_day_s)
        ended = self.flush(sentence.time_of_day_s) if opens_epoch else []
        if self.time_of_day_s is not None and len(self._epoch) < _MAX_EPOCH_SENTENCES:
            self._epoch.append(sentence)
        return ended

    def peek(self) -> list[Reading]:
        """Return the current epoch's fix, with its first heading and depth. The epoch goes on."""
        if self.time_of_day_s is None:
            return []
        fix = self._make_fix(self.time_of_day_s)
        first = [each for each in self._untimed_readings(fix.time_s, 1.0) if each.time_s == fix.time_s]
        return [fix, *first]

    def flush(self, next_time_of_day_s: float | None = None) -> list[Reading]:
        """End the current epoch, and return its readings."""
        time_of_day_s = self.time_of_day_s
        self.time_of_day_s = next_time_of_day_s
        if time_of_day_s is None:
            return []
        fix = self._make_fix(time_of_day_s)
        span_s = 0.0 if next_time_of_day_s is None else (next_time_of_day_s - time_of_day_s) % DAY_S
        untimed = self._untimed_readings(fix.time_s, span_s if span_s <= _MAX_EPOCH_S else 0.0)
        self._epoch = []
        return [fix, *sorted(untimed, key=lambda reading: reading.time_s)]

    def _preferred_values(self, kinds: tuple[str, ...]) -> list[dict[str, Any]]:
        """The values of the epoch's sentences of the most preferred kind that has any."""
        for kind in kinds:
            found = [sentence.values for sentence in self._epoch if sentence.kind == kind and sentence.values]
            if found:
                return found
        return []

    def _make_fix(self, time_of_day_s: float) -> Fix | NoFix:
        values: dict[str, Any] = {}
        for kind in ("VTG", *reversed(POSITION_KINDS)):
            for more in self._preferred_values((kind,)):
                values |= more
        if "place" not in values or any(sentence.void for sentence in self._epoch):
            return NoFix(self._dates.nearest(time_of_day_s))

        # Only a date that comes with a fix is believed: before one, receivers send a default.
        if "date" in values:
            self._dates.advance(self._dates.on_date(values["date"], time_of_day_s))
        elif self._zda_s is not None and _is_near_in_the_day(self._zda_s, time_of_day_s):
            self._dates.advance(self._zda_s)
        self._zda_s = None
        time_s = self._dates.nearest(time_of_day_s)
        self._dates.advance(time_s)

        self._variation_deg = values.get("variation_deg", self._variation_deg)
        estimated = any(sentence.values.get("quality") is FixQuality.ESTIMATED for sentence in self._epoch)
        lat, lon = values["place"]
        optional = {name: values.get(name) for name in ("speed_m_s", "course_deg", "satellites", "hdop")}
        return Fix(time_s, lat, lon, FixQuality.ESTIMATED if estimated else values["quality"], **optional)

    def _untimed_readings(self, start_s: float, span_s: float) -> list[Reading]:
        """Headings and depths carry no time, so each kind is spread evenly over its epoch."""
        readings: list[Reading] = []
        headings = self._preferred_values(HEADING_KINDS)
        depths = self._preferred_values(DEPTH_KINDS)
        for index, values in enumerate(headings):
            true_deg = values.get("true_deg")
            if true_deg is None:
                true_deg = values["magnetic_deg"] + values.get("variation_deg", self._variation_deg)
            readings.append(Heading(start_s + span_s * index / len(headings), true_deg % 360))
        for index, values in enumerate(depths):
            readings.append(Depth(start_s + span_s * index / len(depths), values["depth_m"]))
        return readings


def _is_near_in_the_day(time_s: float, time_of_day_s: float) -> bool:
    return (time_s - time_of_day_s + _ZDA_GOOD_FOR_S) % DAY_S < 2 * _ZDA_GOOD_FOR_S

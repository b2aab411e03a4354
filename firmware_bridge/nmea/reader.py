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
    """Feed it chunks of any size. An epoch's readings come out when the next epoch begins, or on `flush`."""

    def __init__(self, near_s: float | None = None, earliest: datetime.date = EARLIEST_LOG_DATE) -> None:
        """`near_s`, within 12 hours of the first fix, dates the fixes that come before any date."""
        self.sentence_count = 0
        self._framer = SentenceFramer()
        self._calendar = DateResolver(earliest, near_s)
        self.clock_s: float | None = None
        self._epoch: list[Sentence] = []
        self._zda_s: float | None = None
        self._variation_deg = 0.0

    @property
    def kinds(self) -> set[str]:
        """Of the sentences in the epoch in hand."""
        return {sentence.kind for sentence in self._epoch}

    def feed(self, data: bytes) -> list[Reading]:
        sentences = filter(None, map(parse, self._framer.feed(data)))
        return [reading for sentence in sentences for reading in self.take(sentence)]

    def take(self, sentence: Sentence) -> list[Reading]:
        """The readings of the epoch that this sentence ends, if it ends one."""
        self.sentence_count += 1
        if sentence.kind == "ZDA":  # its clock may be the sender's and not the fix's, so it opens no epoch
            if sentence.clock_s is not None and "date" in sentence.values:
                self._zda_s = self._calendar.on(sentence.values["date"], sentence.clock_s)
            return []
        if sentence.kind in POSITION_KINDS and sentence.clock_s is None:
            return self.flush() if sentence.void else []
        ended = self.flush(sentence.clock_s) if sentence.clock_s not in (None, self.clock_s) else []
        if self.clock_s is not None and len(self._epoch) < _MAX_EPOCH_SENTENCES:
            self._epoch.append(sentence)
        return ended

    def so_far(self) -> list[Reading]:
        """The fix of the epoch in hand, with its first heading and depth. The epoch goes on."""
        if self.clock_s is None:
            return []
        fix = self._fix(self.clock_s)
        return [fix, *(each for each in self._untimed(fix.time_s, 1.0) if each.time_s == fix.time_s)]

    def flush(self, next_clock_s: float | None = None) -> list[Reading]:
        """End the epoch in hand."""
        clock_s = self.clock_s
        self.clock_s = next_clock_s
        if clock_s is None:
            return []
        fix = self._fix(clock_s)
        span_s = 0.0 if next_clock_s is None else (next_clock_s - clock_s) % DAY_S
        untimed = self._untimed(fix.time_s, span_s if span_s <= _MAX_EPOCH_S else 0.0)
        self._epoch = []
        return [fix, *sorted(untimed, key=lambda reading: reading.time_s)]

    def _all(self, kinds: tuple[str, ...]) -> list[dict[str, Any]]:
        """The values of the epoch's sentences of the most preferred kind that has any."""
        by_kind = ([s.values for s in self._epoch if s.kind == kind and s.values] for kind in kinds)
        return next(filter(None, by_kind), [])

    def _fix(self, clock_s: float) -> Fix | NoFix:
        values: dict[str, Any] = {}
        for kind in ("VTG", *reversed(POSITION_KINDS)):
            for more in self._all((kind,)):
                values |= more
        if "place" not in values or any(sentence.void for sentence in self._epoch):
            return NoFix(self._calendar.nearest(clock_s))

        # Only a date that comes with a fix is believed: before one, receivers send a default.
        if "date" in values:
            self._calendar.advance(self._calendar.on(values["date"], clock_s))
        elif self._zda_s is not None and (self._zda_s - clock_s + _ZDA_GOOD_FOR_S) % DAY_S < 2 * _ZDA_GOOD_FOR_S:
            self._calendar.advance(self._zda_s)
        self._zda_s = None
        time_s = self._calendar.nearest(clock_s)
        self._calendar.advance(time_s)

        self._variation_deg = values.get("variation_deg", self._variation_deg)
        estimated = any(sentence.values.get("quality") is FixQuality.ESTIMATED for sentence in self._epoch)
        lat, lon = values["place"]
        optional = {name: values.get(name) for name in ("speed_m_s", "course_deg", "satellites", "hdop")}
        return Fix(time_s, lat, lon, FixQuality.ESTIMATED if estimated else values["quality"], **optional)

    def _untimed(self, start_s: float, span_s: float) -> list[Reading]:
        """Headings and depths carry no time, so each kind is spread evenly over its epoch."""
        readings: list[Reading] = []
        headings = self._all(HEADING_KINDS)
        depths = self._all(DEPTH_KINDS)
        for index, values in enumerate(headings):
            true_deg = values.get("true_deg")
            if true_deg is None:
                true_deg = values["magnetic_deg"] + values.get("variation_deg", self._variation_deg)
            readings.append(Heading(start_s + span_s * index / len(headings), true_deg % 360))
        for index, values in enumerate(depths):
            readings.append(Depth(start_s + span_s * index / len(depths), values["depth_m"]))
        return readings

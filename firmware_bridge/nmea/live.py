"""NMEA as it arrives. Waiting for the next epoch to end this one would delay every count by a second."""

from collections import deque

from firmware_bridge.nmea.calendar import EARLIEST_LIVE_DATE
from firmware_bridge.nmea.framing import SentenceFramer
from firmware_bridge.nmea.reader import NmeaReader
from firmware_bridge.nmea.sentences import parse
from firmware_bridge.readings import Fix, NoFix, Reading, ReceivedReading

_REMEMBERED_EPOCHS = 10


class LiveNmeaReader:
    """An NMEA reader for a live link, which gives each epoch as soon as it is complete.

    An epoch is complete once it has every kind of sentence that the last few had.
    """

    def __init__(self) -> None:
        self.message_count = 0
        self._framer = SentenceFramer()
        self._reader = NmeaReader(earliest=EARLIEST_LIVE_DATE)
        self._recent_kinds: deque[set[str]] = deque(maxlen=_REMEMBERED_EPOCHS)
        self._epoch_arrival_s = 0.0
        self._emitted: list[Reading] = []

    def feed(self, data: bytes, arrival_s: float) -> list[ReceivedReading]:
        received: list[ReceivedReading] = []
        for sentence in filter(None, map(parse, self._framer.feed(data))):
            self.message_count += 1
            kinds = self._reader.kinds
            time_of_day_s = self._reader.time_of_day_s
            if ended := self._reader.add_sentence(sentence):
                self._recent_kinds.append(kinds)
                received += self._not_yet_emitted(ended)
            if self._reader.time_of_day_s != time_of_day_s:
                self._epoch_arrival_s = arrival_s
            if not self._emitted and self._epoch_is_complete():
                self._emitted = self._reader.peek()
                received += [ReceivedReading(reading, self._epoch_arrival_s) for reading in self._emitted]
        return received

    def flush(self) -> list[ReceivedReading]:
        return self._not_yet_emitted(self._reader.flush())

    def _epoch_is_complete(self) -> bool:
        # The first epoch may have been joined halfway, so it alone is no guide.
        return len(self._recent_kinds) > 1 and self._reader.kinds >= set().union(*self._recent_kinds)

    def _not_yet_emitted(self, epoch: list[Reading]) -> list[ReceivedReading]:
        emitted = self._emitted
        self._emitted = []
        if emitted:  # its fix was among them, even if a later sentence has added to it
            epoch = [each for each in epoch if each not in emitted and not isinstance(each, Fix | NoFix)]
        return [ReceivedReading(reading, self._epoch_arrival_s) for reading in epoch]

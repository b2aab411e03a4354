"""NMEA as it arrives. Waiting for the next epoch to end this one would delay every count by a second."""

from collections import deque

from firmware_bridge.nmea.calendar import EARLIEST_LIVE_DATE
from firmware_bridge.nmea.framing import SentenceFramer
from firmware_bridge.nmea.reader import NmeaReader
from firmware_bridge.nmea.sentences import parse
from firmware_bridge.readings import Fix, NoFix, Reading, ReceivedReading

_REMEMBERED_EPOCHS = 10


class LiveNmeaReader:
    """An epoch comes out once it has every kind of sentence that the last few had."""

    def __init__(self) -> None:
        self.message_count = 0
        self._framer = SentenceFramer()
        self._reader = NmeaReader(earliest=EARLIEST_LIVE_DATE)
        self._usual: deque[set[str]] = deque(maxlen=_REMEMBERED_EPOCHS)
        self._began_s = 0.0
        self._given: list[Reading] = []

    def feed(self, data: bytes, arrival_s: float) -> list[ReceivedReading]:
        heard: list[ReceivedReading] = []
        for sentence in filter(None, map(parse, self._framer.feed(data))):
            self.message_count += 1
            kinds = self._reader.kinds
            clock_s = self._reader.clock_s
            if ended := self._reader.take(sentence):
                self._usual.append(kinds)
                heard += self._rest_of(ended)
            if self._reader.clock_s != clock_s:
                self._began_s = arrival_s
            # The first epoch may have been joined halfway, so it alone is no guide.
            if len(self._usual) > 1 and not self._given and self._reader.kinds >= set().union(*self._usual):
                self._given = self._reader.so_far()
                heard += [ReceivedReading(reading, self._began_s) for reading in self._given]
        return heard

    def flush(self) -> list[ReceivedReading]:
        return self._rest_of(self._reader.flush())

    def _rest_of(self, epoch: list[Reading]) -> list[ReceivedReading]:
        given = self._given
        self._given = []
        rest = [each for each in epoch if each not in given and not (given and isinstance(each, Fix | NoFix))]
        return [ReceivedReading(reading, self._began_s) for reading in rest]

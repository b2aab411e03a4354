"""Finding sentences in a stream that also holds binary messages and noise."""

import re

_MAX_BYTES = 160  # the standard says 82, and precise receivers exceed it
# A talker that starts with P is proprietary: $PGRMC is not an RMC. The fields hold neither $ nor *.
_SENTENCE = re.compile(rb"\$[A-OQ-Z][A-Z0-9][A-Z]{3},[ -#%-)+-~]{0,150}\*[0-9A-Fa-f]{2}")


class SentenceFramer:
    """A splitter that finds whole NMEA sentences in a stream of bytes.

    Line ends play no part, since a binary message can run straight into a sentence.
    """

    def __init__(self) -> None:
        self._unparsed = b""

    def feed(self, data: bytes) -> list[bytes]:
        data = self._unparsed + data
        matches = list(_SENTENCE.finditer(data))
        parsed_bytes = matches[-1].end() if matches else 0
        self._unparsed = data[parsed_bytes:][-_MAX_BYTES:]
        return [match[0] for match in matches]

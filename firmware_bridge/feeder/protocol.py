"""The serial feeder's lines. `firmware/feeder.c` is the other end."""

import re
from binascii import crc_hqx
from dataclasses import dataclass

FULL_LEVEL = 1000
ACCEPTED = 0
_MAX_LINE_BYTES = 40
_ACK = re.compile(rb"\$(A1,(\d{1,5}),(\d),(\d{1,4}),(\d{1,10}))\*[0-9A-F]{4}")


@dataclass(frozen=True)
class Ack:
    """The feeder's acknowledgement of one command, with the level that it holds and its own clock."""

    sequence: int
    result: int
    level: int
    clock_ms: int


def frame_line(body: bytes) -> bytes:
    """Wrap a body in the start mark, its CRC and the line end."""
    return b"$%s*%04X\n" % (body, crc_hqx(body, 0xFFFF))


def encode_command(sequence: int, level: int, until_ms: int) -> bytes:
    """Encode a command to hold a level.

    `until_ms` is on the feeder's own clock, so a command that is held up on its way cannot run late.
    """
    return frame_line(b"F1,%d,%d,%d" % (sequence, level, until_ms % 2**32))


class AckReader:
    """A parser that finds the acknowledgements with a right CRC in the feeder's bytes."""

    def __init__(self) -> None:
        self._partial_line = b""

    def feed(self, data: bytes) -> list[Ack]:
        lines, _, partial_line = (self._partial_line + data).rpartition(b"\n")
        self._partial_line = partial_line[-_MAX_LINE_BYTES:]
        acks = []
        for match in _ACK.finditer(lines):
            body, *fields = match.groups()
            if frame_line(body).startswith(match[0]):
                acks.append(Ack(*map(int, fields)))
        return acks

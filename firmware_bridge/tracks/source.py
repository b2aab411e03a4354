"""Getting at a track file's content, within the limits on its size."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from crabcore.codes import Code
from crabcore.decoding import decode_text
from crabcore.errors import CrabmapError
from crabcore.progress import Progress
from crabcore.translation import Message, tr

MAX_LOG_BYTES = 500_000_000
MAX_TEXT_BYTES = 100_000_000
"""For a file that is decoded whole. That is several days of fixes, one a second."""
READING = tr("Reading the log")
_CHUNK_BYTES = 1 << 20
_LOOKAHEAD_BYTES = 512
"""More than the longest record and the start of the next."""
_END_OF_LOG = re.compile(rb"\x00{9}|\xff{9}|.{0,8}\Z", re.DOTALL)


def unusable(message: Message) -> CrabmapError:
    return CrabmapError(Code.TRACK_UNUSABLE, message)


def check_size(path: Path, limit_bytes: int = MAX_LOG_BYTES) -> None:
    size_bytes = path.stat().st_size
    if not path.is_file():  # a pipe or a port cannot be read twice
        raise unusable(tr("{path} is not a plain file, as a GPS log must be", path=path))
    if size_bytes > limit_bytes:
        limit_mb = limit_bytes // 10**6
        raise unusable(
            tr("{path} is larger than the limit of {limit_mb} MB for a GPS log", path=path, limit_mb=limit_mb)
        )


def read_text(path: Path) -> str:
    check_size(path, MAX_TEXT_BYTES)
    return decode_text(path.read_bytes())


def read_lines(path: Path, progress: Progress) -> Iterator[str]:
    """Stream the lines of a program's listing, in which only the ASCII matters."""
    size_bytes = max(path.stat().st_size, 1)
    with path.open("rb") as file:
        for index, line in enumerate(iter(lambda: file.readline(65536), b"")):
            if index % 1000 == 0:
                progress(READING, file.tell() / size_bytes)
            yield line.decode("latin-1")


def read_records(
    path: Path, start: re.Pattern[bytes], size_of: Callable[[bytes, int], int], progress: Progress
) -> Iterator[bytes]:
    """Stream a binary log's records, and skip whatever is damaged.

    A record counts only if the next one, or the end of the log, follows it. `size_of` gives 0 for an unknown one.
    """
    size_bytes = max(path.stat().st_size, 1)
    data = b""
    with path.open("rb") as file:
        while True:
            chunk = file.read(_CHUNK_BYTES)
            data += chunk
            stop = len(data) - (_LOOKAHEAD_BYTES if chunk else 0)
            at = 0
            while (match := start.search(data, at)) and (at := match.start()) < stop:
                end = at + size_of(data, at)
                if at < end <= len(data) and (start.match(data, end) or _END_OF_LOG.match(data, end)):
                    yield data[at:end]
                    at = end
                else:
                    at += 1
            if not chunk:
                return
            data = data[max(at, stop) :]
            progress(READING, file.tell() / size_bytes)

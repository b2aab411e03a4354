import errno
import os

import pytest

from crabcore.errors import CrabmapError
from crabcore.files import atomic_path, describe_os_error, staged_folder, write_text
from crabcore.times import iso_utc
from crabcore.translation import translate


def test_a_failed_write_leaves_the_earlier_file_and_no_scratch(tmp_path):
    write_text(tmp_path / "map.html", "earlier")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "map.html") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("map.html", "earlier")]


def test_a_failed_folder_is_never_made(tmp_path):
    with pytest.raises(KeyError), staged_folder(tmp_path / "a" / "b") as scratch:
        (scratch / "x").touch()
        raise KeyError
    assert not list(tmp_path.iterdir())


def test_a_staged_folder_keeps_what_was_there(tmp_path):
    (tmp_path / "mine").touch()
    with staged_folder(tmp_path) as scratch:
        write_text(scratch / "sub" / "new", "text")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["mine", "new", "sub"]


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_only_plain_files_are_replaced(tmp_path, make):
    make(tmp_path / "out.csv")
    with pytest.raises(CrabmapError, match="not a plain file"):
        write_text(tmp_path / "out.csv", "text")


def test_the_systems_errors_keep_their_words_and_common_ones_are_translated():
    for number in (errno.ENOENT, errno.EACCES, errno.ENOSPC, errno.EROFS, errno.EIO, errno.EISDIR):
        message = describe_os_error(OSError(number, os.strerror(number), "a.csv"))
        assert message == f"a.csv: {os.strerror(number)}"
        assert not any(each.isascii() for each in translate(message, "zh").removeprefix("a.csv"))
    assert describe_os_error(OSError(errno.EDOM, "A rare cause")) == "A rare cause"
    assert describe_os_error(OSError("a library's own words")) == "a library's own words"


def test_times_round_to_the_millisecond():
    assert iso_utc(1780318799.9999998) == "2026-06-01T13:00:00.000Z"

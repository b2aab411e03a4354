"""Writing files whole or not at all, never over a file of another kind, and saying why a file cannot be used."""

import csv
import errno
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from crabcore import file_kinds
from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.file_kinds import FileKind
from crabcore.translation import Message, as_message, tr

_OS_CAUSES = {
    errno.ENOENT: tr("No such file or directory"),
    errno.EACCES: tr("Permission denied"),
    errno.EPERM: tr("Operation not permitted"),
    errno.EEXIST: tr("File exists"),
    errno.EISDIR: tr("Is a directory"),
    errno.ENOTDIR: tr("Not a directory"),
    errno.ENOTEMPTY: tr("Directory not empty"),
    errno.ENAMETOOLONG: tr("File name too long"),
    errno.ELOOP: tr("Too many levels of symbolic links"),
    errno.ENOSPC: tr("No space left on device"),
    errno.EDQUOT: tr("Disk quota exceeded"),
    errno.EFBIG: tr("File too large"),
    errno.EROFS: tr("Read-only file system"),
    errno.EIO: tr("Input/output error"),
    errno.EMFILE: tr("Too many open files"),
    errno.ENOMEM: tr("Cannot allocate memory"),
    errno.EINVAL: tr("Invalid argument"),
    errno.EBUSY: tr("Device or resource busy"),
    errno.ENODEV: tr("No such device"),
    errno.ENXIO: tr("No such device or address"),
    errno.EPIPE: tr("Broken pipe"),
    errno.EADDRINUSE: tr("Address already in use"),
    errno.EADDRNOTAVAIL: tr("Cannot assign requested address"),
    errno.ECONNREFUSED: tr("Connection refused"),
    errno.ECONNRESET: tr("Connection reset by peer"),
    errno.ETIMEDOUT: tr("Connection timed out"),
    errno.EHOSTUNREACH: tr("No route to host"),
    errno.ENETUNREACH: tr("Network is unreachable"),
}


def os_error_cause(error: OSError) -> Message:
    """The system's reason for the error, without the file's name. The common ones can be translated."""
    return _OS_CAUSES.get(error.errno or 0) or as_message(error.strerror or error)


def describe_os_error(error: OSError) -> Message:
    """One line with the file that the error concerns, if there is one, and the system's reason."""
    cause = os_error_cause(error)
    return tr("{path}: {error}", path=error.filename, error=cause) if error.filename else cause


def describe_error(error: Exception) -> Message:
    """Any error as a message that can be translated, as far as its text is ours or the system's."""
    return describe_os_error(error) if isinstance(error, OSError) else as_message(error)


def scratch_place(folder: Path) -> Path:
    """Where to stage files for `folder`: in it, or in its nearest existing parent. Refuses if that is unwritable.

    That place is on the same disk, and a failure then leaves nothing new.
    """
    place = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not place.is_dir() or not os.access(place, os.W_OK):
        message = tr("cannot write in {place}: it is read-only or not a folder", place=place)
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
    return place


@contextmanager
def staged_folder(folder: Path, disposable: Collection[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` if the block ends without an error.

    None moves if one would replace a store or a file of another kind, unless that one's name is `disposable`.
    """
    folder = folder.resolve()
    with tempfile.TemporaryDirectory(dir=scratch_place(folder), prefix=".crabmap-") as scratch:
        yield Path(scratch)
        moves = {path: folder / path.relative_to(scratch) for path in Path(scratch).rglob("*") if path.is_file()}
        for path, target in moves.items():
            if target.name not in disposable:
                refuse_replacement(target, path)
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        for path, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
        for parent in {target.parent for target in moves.values()}:
            sync_folder(parent)


def sync_folder(folder: Path) -> None:
    """Flush a folder to the disk. Only then does a new or renamed file in it survive a power cut."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends without an error."""
    path = path.resolve()
    with staged_folder(path.parent) as scratch:
        yield scratch / path.name


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8") -> None:
    if _has_content(path):  # now too, since the rows may be an hour of listening to a port
        _refuse_other_kind(path, file_kinds.kind_of_content(",".join(header).encode()))
    with atomic_path(path) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)


def refuse_filled(folder: Path) -> None:
    """Refuse an output folder that has files in it, which people may have edited, or which would mix with new ones."""
    scratch_place(folder)
    _refuse_part_of_store(folder / "any")
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise CrabmapError(Code.OUTPUT_REFUSED, tr("{folder} is not empty; choose a new folder", folder=folder))


def refuse_overwrite(output: Path, *inputs: Path, kind: FileKind | None = None) -> None:
    """Refuse an output that would replace an input, a store or a file of another kind, before the work begins.

    Without the output's `kind`, some files of another kind are refused only once the output has been made.
    """
    refuse_overwrites([output], inputs)
    if kind and _has_content(output):
        _refuse_other_kind(output, kind)


def refuse_overwrites(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Like `refuse_overwrite`, for many of each. Links of both kinds are seen through."""
    taken = set(map(_identity, inputs))
    for output in outputs:
        if _identity(output) in taken:
            message = tr("writing {output} would overwrite the input; choose another place", output=output)
            raise CrabmapError(Code.OUTPUT_REFUSED, message)
        _refuse_part_of_store(output)
        if _has_content(output):
            old = file_kinds.kind_of(output)
            if not file_kinds.may_be_output(old, output.suffix):
                raise _would_be_lost(output, old)


def refuse_replacement(target: Path, finished: Path) -> None:
    """Refuse to put a finished file in the place of a store, or of a file of another kind."""
    if target.exists() and not target.is_file():
        message = tr("{path} exists and is not a plain file; choose another name", path=target)
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
    if file_kinds.is_in_feeding_folder(target):
        is_ledger = file_kinds.kind_of(finished) is file_kinds.LEDGER
        if is_ledger or target.match("fence-*.waypoints"):  # the two that the boat writes there
            return
    _refuse_part_of_store(target)
    if _has_content(target):
        _refuse_other_kind(target, file_kinds.kind_of(finished))


def _identity(path: Path) -> tuple[int, int] | str:
    """The same for all names of one file. A store that is still to be made has only its name."""
    try:
        stat = path.stat()
    except OSError:
        return os.path.realpath(path)
    return stat.st_dev, stat.st_ino


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _refuse_part_of_store(path: Path) -> None:
    real = Path(os.path.realpath(path))
    if file_kinds.is_store_journal(real):
        message = tr("{path} is the name of a store's journal; choose another name", path=path)
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
    if file_kinds.is_in_feeding_folder(real):
        message = tr("{folder} holds a store's current plan; choose another place", folder=real.parent)
        raise CrabmapError(Code.OUTPUT_REFUSED, message)


def _refuse_other_kind(path: Path, new: FileKind | None) -> None:
    old = file_kinds.kind_of(path)
    if not file_kinds.may_replace(new, old, path.suffix):
        raise _would_be_lost(path, old)


def _would_be_lost(path: Path, kind: FileKind | None) -> CrabmapError:
    name = kind.name if kind else tr("a file of another kind")
    return CrabmapError(
        Code.OUTPUT_REFUSED, tr("{path} is {kind}, which would be lost; choose another name", path=path, kind=name)
    )


def check_output(path: Path | None, suffix: str) -> None:
    """Refuse an output of the wrong extension, in an unwritable place or over a file of another kind. None passes."""
    if not path:
        return
    if path.suffix.lower() != suffix or path.is_dir():
        message = tr("{path} must be a file whose name ends in {suffix}", path=path, suffix=suffix)
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
    scratch_place(path.parent)
    refuse_overwrite(path)

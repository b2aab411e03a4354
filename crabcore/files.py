"""Writing files whole or not at all."""

import csv
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr


def scratch_place(folder: Path) -> Path:
    """The folder or its nearest existing parent: on the same disk, and a failure then leaves nothing new."""
    place = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not place.is_dir() or not os.access(place, os.W_OK):
        raise CrabmapError(
            Code.OUTPUT_REFUSED, tr("cannot write in {place}: it is read-only or not a folder", place=place)
        )
    return place


@contextmanager
def staged_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` if the block ends without an error."""
    folder = folder.resolve()
    with tempfile.TemporaryDirectory(dir=scratch_place(folder), prefix=".crabmap-") as scratch:
        yield Path(scratch)
        moves = {path: folder / path.relative_to(scratch) for path in Path(scratch).rglob("*") if path.is_file()}
        for path, target in moves.items():
            if target.exists() and not target.is_file():
                raise CrabmapError(
                    Code.OUTPUT_REFUSED,
                    tr("{target} exists and is not a plain file; choose another name", target=target),
                )
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        for path, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
        for parent in {target.parent for target in moves.values()}:
            sync_folder(parent)


def sync_folder(folder: Path) -> None:
    """A new or renamed file survives a power cut only once its folder is on the disk too."""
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
    with atomic_path(path) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)


def refuse_filled(folder: Path) -> None:
    """For outputs that people go on to edit, and that an earlier run's files would mix with."""
    scratch_place(folder)
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise CrabmapError(Code.OUTPUT_REFUSED, tr("{folder} is not empty; choose a new folder", folder=folder))


def refuse_overwrite(output: Path, *inputs: Path) -> None:
    for path in inputs:
        if output.exists() and path.exists() and output.samefile(path):
            raise CrabmapError(
                Code.OUTPUT_REFUSED,
                tr("writing {output} would overwrite the input; choose another place", output=output),
            )


def check_output(path: Path | None, suffix: str) -> None:
    """Before the work, not after."""
    if path:
        if path.suffix.lower() != suffix or path.is_dir():
            raise CrabmapError(
                Code.OUTPUT_REFUSED, tr("{path} must be a file whose name ends in {suffix}", path=path, suffix=suffix)
            )
        scratch_place(path.parent)

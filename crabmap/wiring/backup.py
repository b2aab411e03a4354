"""Backing up a store, without taking the room that a boat's recorder needs."""

from contextlib import suppress
from os import PathLike
from pathlib import Path

from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabmap.settings import SETTINGS_NAME, load_common_settings
from edge.recording.settings import RecordingSettings
from maps.store.backup import SPARE_BYTES, BackupSummary, write_backup
from maps.store.location import Db, StoreLocation


def back_up(db: Db, out: str | PathLike[str], progress: Progress = silent) -> BackupSummary:
    """Copy a store to a SQLite file, as `crabmap backup` does. The live loop may be running.

    Args:
        db: The store: a file, or a PostgreSQL URL.
        out: The file to write. It may be an earlier backup, if the store has all of its rows.
        progress: Called as the work goes on.

    Returns:
        The size of the copy, and how many surveys and feedings it holds.

    Raises:
        CrabmapError: If the store is missing or damaged, the disk lacks room, or something at `out` would be lost.
        OSError: If the file cannot be written.
    """
    return write_backup(db, out, progress, spare_bytes(db))


def spare_bytes(db: Db, config: Path | None = None) -> float:
    """On a boat it includes what the recorder keeps free, or that would delete old recordings to make room."""
    store = StoreLocation.of(db).path
    config = config or (store and store.parent / SETTINGS_NAME)
    if not config or not config.is_file():
        return SPARE_BYTES
    recording = RecordingSettings()
    with suppress(CrabmapError):  # a mistake in the settings is no reason to go without a backup
        recording = load_common_settings(config).recording
    return SPARE_BYTES + recording.enabled * recording.keep_free_gb * 1e9

"""How much of a boat's disk a backup must leave free."""

from contextlib import suppress
from pathlib import Path

from crabcore.errors import CrabmapError
from crabmap.settings import SETTINGS_NAME, load_common_settings
from edge.recording.settings import RecordingSettings
from maps.store.backup import SPARE_BYTES
from maps.store.location import Db, StoreLocation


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

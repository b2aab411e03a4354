"""Keeping recordings within their cap, and off the space that the store needs."""

import shutil
from contextlib import suppress
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.recording.format import MANIFEST, recordings_in, segments
from edge.recording.settings import RecordingSettings

_LARGEST_SEGMENT_BYTES = 100_000_000
_DESPERATE_SHARE = 0.1


class DiskQuota:
    """The disk space that recordings may take, which it keeps by deleting the oldest."""

    def __init__(self, root: Path, settings: RecordingSettings) -> None:
        self._root = root
        self._cap = settings.max_gb * 1e9
        self._reserve = settings.keep_free_gb * 1e9
        self.segment_bytes = min(_LARGEST_SEGMENT_BYTES, self._cap / 10)

    def is_short(self) -> bool:
        return shutil.disk_usage(self._root).free < self._reserve

    def make_room(self, current: Path) -> None:
        """For one more segment, by deleting the oldest. Only files that a recording is made of are touched."""
        self._root.mkdir(parents=True, exist_ok=True)
        old = [
            (folder, paths, sum(path.stat().st_size for path in paths))
            for folder in recordings_in(self._root)
            for paths in segments(folder).values()
        ]
        used = sum(size for *_, size in old)
        free = shutil.disk_usage(self._root).free
        wanted = self._reserve + self.segment_bytes
        fits = free + used >= wanted
        # Where something else has filled the disk, footage is given up only if the store is about to need it.
        excess = max(used - self._cap, self._reserve * _DESPERATE_SHARE - free)
        if fits:
            excess = max(used + self.segment_bytes - self._cap, wanted - free)
        for folder, paths, size in old:
            if excess <= 0:
                break
            excess -= size
            for path in sorted(paths, reverse=True):  # the journal first, so that none names a missing video
                path.unlink()
            if folder != current and not segments(folder):
                (folder / MANIFEST).unlink()
                with suppress(OSError):
                    folder.rmdir()
        if not fits:
            message = tr(
                "the last {gb:g} GB of the disk is kept for the store; free some space", gb=self._reserve / 1e9
            )
            raise CrabmapError(Code.RECORDING_FAILED, message)

"""Writing a recording, so that a power cut costs its last second and nothing else."""

import base64
import os
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from crabcore.files import sync_folder, write_text
from crabcore.times import utc_datetime
from edge.media.images import encode
from edge.pipeline import Frame, MissedFrame
from edge.recording.format import MANIFEST, FrameLine, Line, LinkLine, Manifest, MissLine, journal_path, video_path
from edge.recording.quota import DiskQuota
from firmware_bridge.decoder import LinkChunk

_SEGMENT_S = 30.0
_SYNC_EVERY_S = 1.0
_JPEG_QUALITY = 88


class UnrecordedFrame(MissedFrame):
    """A frame that was counted, and that the recorder had no time for."""


class RecordingWriter:
    """A writer of one survey's recording, in segments."""

    def __init__(self, root: Path, manifest: Manifest, quota: DiskQuota) -> None:
        self.folder = root / f"{utc_datetime(manifest.start_s):%Y%m%dT%H%M%SZ}-{manifest.survey_id[:8]}"
        self._manifest = manifest
        self._quota = quota
        self._cameras = [camera.name for camera in manifest.cameras]
        self._open = ExitStack()
        self._files: list[BinaryIO] = []
        """A video for each camera, and last the journal."""
        self._segment = 0
        self._bytes = 0
        self._began_s = self._synced_s = 0.0

    def add(self, event: LinkChunk | Frame | MissedFrame) -> None:
        """After an error, call `end_segment`. A later event then begins a new one."""
        time_s = event.arrival_s if isinstance(event, LinkChunk) else event.time_s
        jpeg = encode(event.bgr, ".jpg", _JPEG_QUALITY) if isinstance(event, Frame) else b""
        if time_s - self._began_s >= _SEGMENT_S or self._bytes + len(jpeg) >= self._quota.segment_bytes:
            self.end_segment()
        if not self._files:
            self._begin_segment(time_s)
        line = self._line(event, jpeg).model_dump_json().encode() + b"\n"
        self._files[-1].write(line)
        self._bytes += len(jpeg) + len(line)
        if time_s - self._synced_s >= _SYNC_EVERY_S:
            self._synced_s = time_s
            self._sync()
            if self._quota.is_short():
                self.end_segment()

    def end_segment(self) -> None:
        with self._open:
            try:
                self._sync()
            finally:
                self._files = []

    def _line(self, event: LinkChunk | Frame | MissedFrame, jpeg: bytes) -> Line:
        if isinstance(event, LinkChunk):
            return LinkLine(time_s=event.arrival_s, base64=base64.b64encode(event.data).decode())
        camera = self._cameras.index(event.camera)
        if isinstance(event, MissedFrame):
            return MissLine(
                time_s=event.time_s, camera=camera, cause=None if isinstance(event, UnrecordedFrame) else event.cause
            )
        offset = self._files[camera].tell()
        self._files[camera].write(jpeg)
        return FrameLine(time_s=event.time_s, camera=camera, offset=offset, size=len(jpeg), crc32=zlib.crc32(jpeg))

    def _begin_segment(self, time_s: float) -> None:
        self._quota.make_room(self.folder)
        if not (self.folder / MANIFEST).exists():
            write_text(self.folder / MANIFEST, self._manifest.model_dump_json(indent=1))
            sync_folder(self.folder.parent)
        self._segment += 1
        self._bytes = 0
        self._began_s = time_s
        paths = [video_path(self.folder, self._segment, camera) for camera in range(len(self._cameras))]
        paths.append(journal_path(self.folder, self._segment))
        self._files = [self._open.enter_context(path.open("xb")) for path in paths]
        sync_folder(self.folder)

    def _sync(self) -> None:
        for file in self._files:
            file.flush()
            os.fsync(file.fileno())

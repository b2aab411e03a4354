"""Keeping account of the time in which a camera gave no effort."""

from dataclasses import replace

from maps.records import Gap, GapCause

_MAX_FRAME_GAP_S = 2.0


class GapLog:
    def __init__(self, camera: str) -> None:
        self._camera = camera
        self._open: Gap | None = None
        self._last_s: float | None = None

    def frame(self, time_s: float, cause: GapCause | None) -> list[Gap]:
        """Blame the time since the last frame on `cause`. Returns the gaps that have ended."""
        start_s, self._last_s = time_s if self._last_s is None else self._last_s, time_s
        if cause is None and time_s - start_s > _MAX_FRAME_GAP_S:
            cause = GapCause.NO_FRAMES
        if self._open and self._open.cause is cause:
            self._open = replace(self._open, end_s=time_s)
            return []
        ended = self.finish()
        self._open = Gap(self._camera, start_s, time_s, cause) if cause else None
        return ended

    def finish(self) -> list[Gap]:
        gap, self._open = self._open, None
        return [gap] if gap and gap.end_s > gap.start_s else []

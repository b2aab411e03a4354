"""What a camera's `source` names, and why it may not open. No message repeats it, as it may hold a password."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.translation import tr
from edge.camera.settings import CameraSettings

_SINK = " ! videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"
_ARGUS_WEDGED = Problem(Code.CAMERA_DAEMON, tr("its service is stuck; run `sudo systemctl restart nvargus-daemon`"))
_COMPLAINTS = {
    "failed: 401": Problem(Code.CAMERA_PASSWORD, tr("it refuses the user name or password; in a URL, write @ as %40")),
    "failed: 404": Problem(Code.CAMERA_ADDRESS, tr("it has no stream at that path; check the end of its URL")),
    "connection refused": Problem(
        Code.CAMERA_ADDRESS, tr("it refuses the connection; check the port in its URL, and that it has started")
    ),
    "failed to create capturesession": _ARGUS_WEDGED,
    "failed to create cameraprovider": _ARGUS_WEDGED,
    "nvargus-daemon failed": _ARGUS_WEDGED,
    "no element": Problem(
        Code.CAMERA_GSTREAMER, tr("GStreamer lacks an element of its pipeline; try it with gst-launch-1.0")
    ),
}
_CLOSED = Problem(
    Code.CAMERA_CLOSED, tr("it does not open; check its power, cable and source, and that nothing else is using it")
)


@dataclass(frozen=True, repr=False)
class CameraSource:
    kind: str
    address: str

    @classmethod
    def of(cls, camera: CameraSettings) -> "CameraSource":
        text = "" if camera.source is None else str(camera.source).strip()
        if match := re.match(r"(rtsp|rtsps|http|https|udp|tcp)://", text, re.IGNORECASE):
            scheme = match[1].lower()
            return cls("rtsp" if scheme.startswith("rtsp") else "stream", scheme + text[len(scheme) :])
        if "!" in text:
            return cls("gstreamer", text if "appsink" in text else text + _SINK)
        if text.isdecimal() or text.startswith("/dev/"):
            return cls("usb", f"/dev/video{int(text)}" if text.isdecimal() else text)
        raise CrabmapError(
            Code.SETTINGS_INVALID,
            tr(
                "camera {name} needs a source: an rtsp:// URL, a device under /dev, or a GStreamer pipeline "
                "(count a video file with `crabmap replay`)",
                name=camera.name,
            ),
        )

    def why_closed(self, complaints: str) -> Problem:
        """`complaints` are what its driver printed."""
        if self.kind == "usb" and not Path(self.address).exists():
            return Problem(
                Code.CAMERA_MISSING,
                tr("its device does not exist; plug it in, and look for its name in /dev/v4l/by-id"),
            )
        if self.kind == "usb" and not os.access(self.address, os.R_OK | os.W_OK):
            return Problem(
                Code.CAMERA_FORBIDDEN,
                tr("its device is not open to this user; run `sudo usermod -aG video $USER` and log in again"),
            )
        known = (cause for words, cause in _COMPLAINTS.items() if words in complaints.lower())
        return next(known, _CLOSED)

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
_DRIVER_ERRORS = {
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
_MISSING = Problem(
    Code.CAMERA_MISSING, tr("its device does not exist; plug it in, and look for its name in /dev/v4l/by-id")
)
_FORBIDDEN = Problem(
    Code.CAMERA_FORBIDDEN,
    tr("its device is not open to this user; run `sudo usermod -aG video $USER` and log in again"),
)
_CLOSED = Problem(
    Code.CAMERA_CLOSED, tr("it does not open; check its power, cable and source, and that nothing else is using it")
)


@dataclass(frozen=True, repr=False)
class CameraSource:
    """A camera's address, with the kind of driver that opens it: rtsp, stream, gstreamer or usb."""

    kind: str
    address: str

    @classmethod
    def from_settings(cls, camera: CameraSettings) -> "CameraSource":
        text = "" if camera.source is None else str(camera.source).strip()
        if match := re.match(r"(rtsp|rtsps|http|https|udp|tcp)://", text, re.IGNORECASE):
            scheme = match[1].lower()
            kind = "rtsp" if scheme.startswith("rtsp") else "stream"
            return cls(kind, scheme + text[len(scheme) :])
        if "!" in text:
            return cls("gstreamer", text if "appsink" in text else text + _SINK)
        if text.isdecimal():
            return cls("usb", f"/dev/video{int(text)}")
        if text.startswith("/dev/"):
            return cls("usb", text)
        message = tr(
            "camera {name} needs a source: an rtsp:// URL, a device under /dev, or a GStreamer pipeline "
            "(count a video file with `crabmap replay`)",
            name=camera.name,
        )
        raise CrabmapError(Code.CAMERA_UNSET, message)

    def diagnose(self, driver_log: str) -> Problem:
        """Explain why the camera does not open. `driver_log` is what its driver printed."""
        if self.kind == "usb" and not Path(self.address).exists():
            return _MISSING
        if self.kind == "usb" and not os.access(self.address, os.R_OK | os.W_OK):
            return _FORBIDDEN
        for phrase, problem in _DRIVER_ERRORS.items():
            if phrase in driver_log.lower():
                return problem
        return _CLOSED

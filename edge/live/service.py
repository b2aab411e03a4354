"""Running unattended: systemd's watchdog, signals and the log."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from crabcore.errors import Problem
from crabcore.text import without_passwords
from crabcore.times import iso_utc
from edge.live.loop import LiveLoop
from edge.live.status import Status, status_of

LOG_BYTES = 2_000_000
OLD_LOGS = 4
_IDLE_WAIT_S = 0.03
_STATUS_EVERY_S = 0.5
_SUMMARY_EVERY_S = 60.0

log = logging.getLogger("edge.live")


def notify(message: str) -> None:
    """Tell systemd, if it started this process."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
            client.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)


class _Formatter(logging.Formatter):
    utc_s: Callable[[], float | None] = staticmethod(lambda: None)

    def format(self, record: logging.LogRecord) -> str:
        utc_s = self.utc_s()
        moment = f"{iso_utc(record.created)}?" if utc_s is None else iso_utc(utc_s)
        return without_passwords(f"{moment} {super().format(record)}")


class LoopService:
    def __init__(self, log_path: Path) -> None:
        self.stopping = threading.Event()
        self.wake = threading.Event()
        self._formatter = _Formatter()
        rotating = RotatingFileHandler(log_path, "a", LOG_BYTES, OLD_LOGS, encoding="utf-8", delay=True)
        self._handlers: list[logging.Handler] = [logging.StreamHandler(), rotating]
        for handler in self._handlers:
            handler.setFormatter(self._formatter)
            log.addHandler(handler)
        log.setLevel(logging.INFO)
        self._problems: dict[str, str] = {}

    def take_over_process(self) -> None:
        logging.raiseExceptions = False  # a full disk is reported once, by the store
        threading.excepthook = lambda args: log.error("a thread died", exc_info=args.exc_value)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stopping.set())

    def run(self, loop: LiveLoop, publish: Callable[[Status], None], standing: dict[str, Problem]) -> None:
        """Until `stopping` is set. `standing` are problems that were found at the start."""
        self._formatter.utc_s = lambda: None if loop.clock.offset_s is None else loop.now() + loop.clock.offset_s
        status_s = -float("inf")
        summary_s = loop.now()
        notify("READY=1")
        try:
            while not self.stopping.is_set():
                self.wake.clear()
                loop.tick()
                if loop.now() - status_s >= _STATUS_EVERY_S:
                    status_s = loop.now()
                    status = status_of(loop, standing)
                    publish(status)
                    self._log_changes(status)
                    notify("WATCHDOG=1")
                    if status_s - summary_s >= _SUMMARY_EVERY_S:
                        summary_s = status_s
                        log.info("so far, %d crabs on %.1f m2", status["crabs_seen"], status["area_viewed_m2"])
                self.wake.wait(_IDLE_WAIT_S)
        except Exception:
            log.exception("the loop failed")
            raise
        finally:
            notify("STOPPING=1")
            loop.finish()

    def close(self) -> None:
        for handler in self._handlers:
            log.removeHandler(handler)
            with suppress(OSError):
                handler.close()

    def _log_changes(self, status: Status) -> None:
        problems = status["problems"] | ({"on the CPU": status["fallback"]} if status["fallback"] else {})
        for part in sorted(problems.keys() | self._problems.keys()):
            if problems.get(part) != self._problems.get(part):
                log.info("%s: %s", part, problems.get(part, "that has passed"))
        self._problems = problems

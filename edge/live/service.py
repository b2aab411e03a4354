"""Running unattended: systemd's watchdog, signals and the log."""

import copy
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
from crabcore.translation import tr, translate
from edge.ipc.status import LoopStatus
from edge.live.loop import LiveLoop
from edge.live.status import status_of
from edge.live.wording import describe_part

LOG_BYTES = 2_000_000
OLD_LOGS = 4
_IDLE_WAIT_S = 0.03
_STATUS_EVERY_S = 0.5
_SUMMARY_EVERY_S = 60.0

log = logging.getLogger("edge")
"""The parent of the loggers of both the loop and the feeding."""


def notify(message: str) -> None:
    """Tell systemd, if it started this process."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):  # an abstract socket
        address = "\0" + address[1:]
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
        client.sendto(message.encode(), socket.MSG_DONTWAIT, address)


class _Formatter(logging.Formatter):
    """A formatter that dates lines by the fixes, translates a `Message` and hides passwords."""

    def __init__(self, language: str, utc_s: Callable[[], float | None]) -> None:
        super().__init__()
        self._language = language
        self._utc_s = utc_s

    def format(self, record: logging.LogRecord) -> str:
        record = copy.copy(record)  # the other handler may have another language
        record.msg = translate(record.msg, self._language)
        utc_s = self._utc_s()
        moment = f"{iso_utc(record.created)}?" if utc_s is None else iso_utc(utc_s)
        return without_passwords(f"{moment} {super().format(record)}")


class LoopService:
    """The runner of the live loop, with its log, its signals and systemd's watchdog.

    The log goes to standard error in `language`, and to its file in English.
    """

    def __init__(self, log_path: Path, language: str = "en") -> None:
        self.stopping = threading.Event()
        self.wake = threading.Event()
        self._loop: LiveLoop | None = None
        self._logged_problems: dict[str, str] = {}
        console = logging.StreamHandler()
        console.setFormatter(_Formatter(language, self._utc_s))
        file = RotatingFileHandler(log_path, "a", LOG_BYTES, OLD_LOGS, encoding="utf-8", delay=True)
        file.setFormatter(_Formatter("en", self._utc_s))
        self._handlers: list[logging.Handler] = [console, file]
        for handler in self._handlers:
            log.addHandler(handler)
        log.setLevel(logging.INFO)

    def take_over_process(self) -> None:
        """Stop on SIGTERM or Ctrl-C, and log the death of any thread."""
        logging.raiseExceptions = False  # a full disk is reported once, by the store
        threading.excepthook = lambda args: log.error(tr("a thread died"), exc_info=args.exc_value)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stopping.set())

    def run(self, loop: LiveLoop, publish: Callable[[LoopStatus], None], startup_problems: dict[str, Problem]) -> None:
        """Tick the loop, and publish its status twice a second, until `stopping` is set."""
        self._loop = loop
        status_s = -float("inf")
        summary_s = loop.now()
        notify("READY=1")
        try:
            while not self.stopping.is_set():
                self.wake.clear()
                loop.tick()
                if loop.now() - status_s >= _STATUS_EVERY_S:
                    status_s = loop.now()
                    status = status_of(loop, startup_problems)
                    publish(status)
                    self._log_changes(status)
                    notify("WATCHDOG=1")
                    if status_s - summary_s >= _SUMMARY_EVERY_S:
                        summary_s = status_s
                        _log_summary(status)
                self.wake.wait(_IDLE_WAIT_S)
        except Exception:
            log.exception(tr("the loop failed"))
            raise
        finally:
            notify("STOPPING=1")
            loop.finish()

    def close(self) -> None:
        for handler in self._handlers:
            log.removeHandler(handler)
            with suppress(OSError):
                handler.close()

    def _utc_s(self) -> float | None:
        offset_s = self._loop.clock.offset_s if self._loop else None
        if self._loop is None or offset_s is None:
            return None
        return self._loop.now() + offset_s

    def _log_changes(self, status: LoopStatus) -> None:
        problems: dict[str, str] = {describe_part(part): problem for part, problem in status.problems.items()}
        if status.fallback:
            problems[tr("on the CPU")] = status.fallback
        for part in sorted(problems.keys() | self._logged_problems.keys()):
            if problems.get(part) != self._logged_problems.get(part):
                log.info(tr("{part}: {text}", part=part, text=problems.get(part, tr("that has passed"))))
        self._logged_problems = problems


def _log_summary(status: LoopStatus) -> None:
    log.info(tr("so far, {crabs} crabs on {area_m2:.1f} m2", crabs=status.crabs_seen, area_m2=status.area_viewed_m2))

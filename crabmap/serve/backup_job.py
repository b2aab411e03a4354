"""Making the page's backup on a thread of its own, so that no other request waits for it."""

import os
import shutil
import tempfile
import threading
from concurrent.futures import Future, wait
from pathlib import Path
from typing import IO

from crabmap.wiring.backup import spare_bytes
from maps.store.backup import checked_copy, remove_leftovers
from maps.store.location import Db, StoreLocation

_FORSAKEN_S = 120.0
"""How long a finished copy waits to be fetched before it gives back its room."""


class BackupJob:
    """The one backup that is being made or waits to be fetched. Asking again meanwhile starts no other."""

    def __init__(self, db: Db, config: Path | None) -> None:
        self.task = ""
        self.done = 0.0
        self._db = db
        self._config = config
        self._folder = StoreLocation.of(db).scratch_folder
        self._lock = threading.Lock()
        self._copy: Future[IO[bytes]] | None = None
        remove_leftovers(self._folder)

    def take(self, wait_s: float) -> IO[bytes] | None:
        """The finished copy, which has no name on the disk and is gone once it is closed. None if it is not ready."""
        with self._lock:
            if not self._copy:
                self._report("", 0.0)
                self._copy = Future()
                threading.Thread(target=self._make, args=[self._copy], name="backup", daemon=True).start()
            copy = self._copy
        wait([copy], wait_s)
        return copy.result() if copy.done() and self._claim(copy) else None

    def _claim(self, copy: Future[IO[bytes]]) -> bool:
        with self._lock:
            is_first = self._copy is copy
            if is_first:
                self._copy = None
            return is_first

    def _make(self, copy: Future[IO[bytes]]) -> None:
        try:
            with checked_copy(self._db, self._folder, self._report, spare_bytes(self._db, self._config)) as (path, _):
                file = _without_name(path)
            copy.set_result(file)
        except Exception as error:  # for the request to raise
            copy.set_exception(error)
        expiry = threading.Timer(_FORSAKEN_S, self._discard, [copy])
        expiry.daemon = True
        expiry.start()

    def _discard(self, copy: Future[IO[bytes]]) -> None:
        if self._claim(copy) and not copy.exception():
            copy.result().close()

    def _report(self, task: str, done: float) -> None:
        self.task = task
        self.done = done


def _without_name(path: Path) -> IO[bytes]:
    """Open a file so that it outlasts its removal. Windows cannot do that, and needs a second copy."""
    if os.name == "posix":
        return path.open("rb")
    file = tempfile.TemporaryFile()  # noqa: SIM115
    with path.open("rb") as source:
        shutil.copyfileobj(source, file)
    file.seek(0)
    return file

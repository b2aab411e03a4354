"""What the page's threads share: the store, the settings and the running loop."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from flask import current_app

from crabmap.settings import find_settings, load_baiting, load_common_settings
from edge.ipc.client import ask_status
from edge.ipc.status import LoopStatus, Status, StoppedStatus
from firmware_bridge.feeder.settings import FeederSettings
from maps.baiting.plan import Plan
from maps.baiting.settings import DEFAULTS, BaitingSettings
from maps.density.density_map import DensityMap
from maps.density.read import MapRequest, read_map
from maps.farm.status import FarmBook, read_farm
from maps.ponds.pond import Pond
from maps.store.database import reading
from maps.store.location import Db, StoreLocation
from maps.store.ponds import list_ponds

_MOST_DRAFTS = 10


class AppState:
    """The state that the page's threads share.

    With a `config` it is a boat's, whose store need not exist yet. With none, the settings are looked for.
    """

    def __init__(self, db: Db, config: Path | None = None) -> None:
        self.db = db
        self.path = StoreLocation.of(db).path
        self.on_boat = config is not None
        self.config = find_settings(config, self.path)
        self.done: float | None = None
        """How far the work in hand has come."""
        self.drafts: dict[str, Plan] = {}
        """The latest plans, by id. One is stored only when it is made current."""
        self._work_lock = threading.RLock()
        self._last_map: tuple[object, DensityMap] | None = None
        self._last_farm: tuple[object, FarmBook] | None = None
        if config:
            config.stat()  # a mistyped name is refused now; a mistake inside the file is for the page to show
        elif self.has_store or not self.status().running:
            with reading(db):
                pass

    @property
    def has_store(self) -> bool:
        return not self.path or self.path.exists()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Run one job at a time, since Alembic and Matplotlib keep global state, and the loop needs the other cores."""
        with self._work_lock:
            try:
                yield
            finally:
                self.done = None

    def progress(self, task: str, done: float) -> None:
        self.done = done

    def baiting(self) -> BaitingSettings:
        return load_baiting(self.config) if self.config else DEFAULTS

    def lapse_h(self) -> float:
        feeder = load_common_settings(self.config).feeder if self.config else FeederSettings()
        return feeder.lapse_h

    def status(self) -> Status:
        """The status of the loop that uses this store."""
        if self.path and sys.platform == "linux":
            return ask_status(self.path)
        return StoppedStatus()

    def loop_status(self) -> LoopStatus | None:
        """Like `status`, but None unless the loop has started."""
        status = self.status()
        return status if isinstance(status, LoopStatus) else None

    def now_s(self) -> float:
        """UTC by the satellites, if the loop has it. A boat with no network has no other true clock."""
        status = self.loop_status()
        if not status or not status.time_utc:
            return time.time()
        return datetime.fromisoformat(status.time_utc.replace("Z", "+00:00")).timestamp()

    def keep_draft(self, plan: Plan) -> None:
        """Hold a new plan, and forget the oldest if there are many."""
        drafts = [*self.drafts.items(), (plan.id, plan)]
        self.drafts = dict(drafts[-_MOST_DRAFTS:])

    def ponds(self) -> list[Pond]:
        if not self.has_store:
            return []
        with self.working(), reading(self.db) as connection:
            return list_ponds(connection)

    def map_of(self, request: MapRequest) -> DensityMap:
        """Read a map. The last is kept while the store's file is unchanged, as opening and saving come together."""
        with self.working():
            key = request, self._edition()
            if not self._last_map or self._last_map[0] != key:
                self._last_map = key, read_map(self.db, request, self.progress)
            return self._last_map[1]

    def farm(self) -> FarmBook:
        """Read the farm, unless the store is unchanged. A boat with no store yet has an empty one."""
        if not self.has_store:
            return FarmBook.empty()
        with self.working():
            key = self._edition()
            if not self._last_farm or self._last_farm[0] != key:
                self._last_farm = key, read_farm(self.db, self.progress)
            return self._last_farm[1]

    def _edition(self) -> object:
        """Something that changes whenever the store or the ration.csv beside it does."""
        if not self.path or not self.has_store:
            return object()
        stats = [path.stat() for path in (self.path, self.path.with_name("ration.csv")) if path.exists()]
        return [(stat.st_mtime_ns, stat.st_size) for stat in stats]


def app_state() -> AppState:
    """The state of the app that is handling this request."""
    found: AppState = current_app.extensions["farm"]
    return found

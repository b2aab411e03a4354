"""Putting a boat together from its settings."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.files import scratch_place
from crabcore.progress import Progress
from crabcore.translation import tr
from crabmap.settings import Settings, load_settings
from crabmap.wiring.models import model_of, registry_beside
from edge.camera.capture import FIRST_FRAME_WAIT_S, LiveCamera
from edge.count.detectability import detectability_of
from edge.detect.backend_manager import BackendManager
from edge.feeding.controller import FeedController
from edge.feeding.preflight.upload import Preflight
from edge.feeding.supervisor import PlanSupervisor
from edge.ipc.instance_lock import InstanceLock, ask_status
from edge.ipc.rpc import Handler, RpcServer, ask
from edge.live import doctor
from edge.live.doctor import DoctorFinding
from edge.live.loop import LiveLoop, LoopComponents
from edge.live.recorder import Recorder
from edge.live.service import LoopService
from edge.pipeline import Frame
from firmware_bridge.feeder import DryFeeder, Feeder
from firmware_bridge.feeder.manual import feeder_alone, open_feeder
from firmware_bridge.link import Link
from firmware_bridge.usb import usb_serial_problems
from maps.store.database import StoreUnavailableError, check_writable
from maps.store.location import Db, StoreLocation
from maps.store.writer import StoreWriter

AskPreflight = Callable[[dict[str, Any]], dict[str, Any]]


def run(config: Path, db: Db) -> None:
    """Count until SIGTERM or Ctrl-C. Only bad settings or a foreign store stop it from starting."""
    settings = load_settings(config)
    store = boat_store(db)
    with ExitStack() as stack:
        instance = stack.enter_context(closing(InstanceLock(store, config)))
        service = stack.enter_context(closing(LoopService(store.with_name(f"{store.name}.log"))))
        service.take_over_process()
        # The devices first, since they connect while the rest loads.
        link = stack.enter_context(closing(Link(settings.gps)))
        wake = service.wake.set
        width_px = settings.recording.width_px
        cameras = [stack.enter_context(closing(LiveCamera(each, width_px, wake))) for each in settings.camera]
        started_s = time.monotonic()
        scratch_place(store.parent)
        with suppress(StoreUnavailableError):
            check_writable(store, lock_wait_s=0.2)
        installed = registry_beside(config)
        model, problem = (
            (model_of(settings, config), None) if settings.detector.model else installed.current_or_earlier()
        )
        backends = stack.enter_context(closing(BackendManager(model, settings.detector, installed.engines)))
        detectability_of(backends.detector)  # a model that has none takes a moment, which the loop cannot spare
        store.parent.mkdir(parents=True, exist_ok=True)
        recorder = None
        if settings.recording.enabled:
            recorder = stack.enter_context(closing(Recorder(_recordings(settings, store), settings.recording)))
        store_writer = stack.enter_context(closing(StoreWriter()))
        feeding = None
        supervisor = stack.enter_context(
            closing(PlanSupervisor(link, settings.baiting, settings.feeder.lapse_h, store))
        )
        supervisor.thread.start()
        if settings.feeder.mode != "off":
            feeder = open_feeder(settings.feeder, link) if settings.feeder.mode == "on" else DryFeeder()
            feeding = FeedController(
                settings.feeder, settings.baiting, feeder, link.tap(), store, lambda: supervisor.objection
            )
            stack.enter_context(closing(feeding)).thread.start()
        parts = LoopComponents(cameras, link, backends, store_writer, recorder, feeding, supervisor)
        loop = LiveLoop(parts, settings.model_dump(), store, started_s=started_s)
        handlers: dict[str, Handler] = {"picture": loop.preview.give_picture, "track": loop.preview.give_track}
        stack.enter_context(closing(RpcServer(store, handlers | Preflight(link, settings.baiting, store).handlers)))
        standing = {"model": Problem(Code.MODEL_EARLIER, problem)} if problem else {}
        service.run(loop, lambda status: setattr(instance, "status", status), standing)


def examine(config: Path, db: Db, progress: Progress) -> list[DoctorFinding]:
    settings = load_settings(config)
    store = boat_store(db)
    status = ask_status(config)
    if status.get("starting"):
        raise CrabmapError(Code.LOOP_STARTING, tr("crabmap is just starting; try again in a few seconds"))
    if (running := status["running"]) and "problem_codes" not in status:
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr("an older crabmap is still running; restart it, with `sudo systemctl restart crabmap`"),
        )
    if running:
        findings = doctor.check_running(status)
        frames = list[Frame]()
    else:
        findings, frames = doctor.check_devices(settings.camera, settings.gps, progress)
    try:
        model = model_of(settings, config)
        name = "the starter, which has never seen a real pond" if model.is_starter else str(model.path)
        found = [DoctorFinding("model", True, name, Code.MODEL_STARTER if model.is_starter else Code.OK)]
        if not running:
            with closing(BackendManager(model, settings.detector, registry_beside(config).engines)) as backends:
                backends.wait(progress)
                found.append(doctor.check_backend(backends.detector.backend.name, backends.fallback))
                found.append(doctor.check_speed(settings.camera, backends))
                found += doctor.check_water(settings.camera, frames, backends)
    except (CrabmapError, OSError) as error:
        found = [DoctorFinding("model", False, f"{error}; see `crabmap model --help`", Code.MODEL_UNUSABLE)]
    findings += [*found, doctor.check_disk(store, _recordings(settings, store), settings.recording)]
    if not running and settings.feeder.mode != "off":
        findings.append(doctor.check_feeder(settings.feeder, settings.gps, progress))
    if any(each.part == "fix" and (each.ok or each.code.value.startswith("fix-")) for each in findings):
        with open_preflight(store, settings, running, progress) as ask_preflight:
            findings += doctor.check_parameters(
                ask_preflight({"ask": "parameters"})["wrong"] if ask_preflight else None
            )
    findings += [DoctorFinding.of("usb", problem) for problem in usb_serial_problems()]
    return findings


@contextmanager
def open_preflight(
    store: Path, settings: Settings | None, running: bool, progress: Progress
) -> Iterator[AskPreflight | None]:
    """The running loop's, or else one on a link of its own. None if there is no link."""

    def ask_loop(request: dict[str, Any]) -> dict[str, Any]:
        if not (answer := ask(store, request, progress)):
            raise CrabmapError(Code.OPTION_INVALID, tr("crabmap has just stopped; try again"))
        return answer[0]

    if running or not (settings and settings.gps.source):
        yield ask_loop if running else None
        return
    with closing(Link(settings.gps)) as link:
        handlers = Preflight(link, settings.baiting, store).handlers
        yield lambda request: handlers[request["ask"]](request, progress)[0]


@contextmanager
def idle_feeder(config: Path) -> Iterator[Feeder]:
    """To be run by hand, whatever its mode. No loop can start meanwhile."""
    require_linux()
    settings = load_settings(config)
    if ask_status(config)["running"]:
        raise CrabmapError(
            Code.OPTION_INVALID, tr("crabmap is running; stop it first, with `sudo systemctl stop crabmap`")
        )
    with closing(InstanceLock(config)), feeder_alone(settings.feeder, settings.gps) as feeder:
        yield feeder


def film(config: Path, name: str, seconds: float, progress: Progress) -> Iterator[np.ndarray]:
    """A camera's newest frame, as often as it is asked for."""
    cameras = {camera.name: camera for camera in load_settings(config).camera}
    if name not in cameras:
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr(
                "{config} has no camera named {name}, only {cameras}",
                config=config,
                name=name,
                cameras=" and ".join(cameras),
            ),
        )
    with closing(LiveCamera(cameras[name], 1280)) as camera:
        started_s = seen_s = time.monotonic()
        while (now_s := time.monotonic()) - started_s < seconds:
            progress(tr("Move the board about"), (now_s - started_s) / seconds)
            if shots := camera.take():
                yield shots[-1].bgr
                seen_s = time.monotonic()
            elif camera.fault and now_s - seen_s > min(FIRST_FRAME_WAIT_S, seconds - 0.5):
                raise CrabmapError(Code.OPTION_INVALID, tr("camera {name}: {text}", name=name, text=camera.fault.text))
            time.sleep(0.1)


def require_linux() -> None:
    if sys.platform != "linux":
        raise CrabmapError(Code.OPTION_INVALID, tr("the boat's commands run on Linux only"))


def boat_store(db: Db) -> Path:
    require_linux()
    if (path := StoreLocation.of(db).path) is None:
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr("a boat stores to a file, since it has no network; `crabmap merge` takes that to a server"),
        )
    return path


def _recordings(settings: Settings, store: Path) -> Path:
    return store.parent / Path(settings.recording.folder).expanduser()

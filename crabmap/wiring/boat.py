"""Putting a boat together from its settings."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError, Problem
from crabcore.files import scratch_place
from crabcore.progress import Progress
from crabcore.translation import join_messages, tr
from crabmap.settings import Settings, load_settings
from crabmap.wiring.models import model_of, registry_beside
from edge.camera.capture import LiveCamera
from edge.count.detectability import detectability_of
from edge.detect.backend_manager import BackendManager
from edge.detect.model_file import ModelFile
from edge.feeding.controller import FeedController
from edge.feeding.preflight.upload import Preflight
from edge.feeding.supervisor import PlanSupervisor
from edge.ipc import client
from edge.ipc.instance_lock import InstanceLock
from edge.ipc.requests import Ask, ParametersRequest, Request, ResponseT, Router
from edge.ipc.server import RpcServer
from edge.ipc.status import LoopIdentity, LoopStatus, StartingStatus
from edge.live import doctor
from edge.live.doctor import DoctorFinding
from edge.live.film import film_board
from edge.live.loop import LiveLoop, LoopComponents
from edge.live.recorder import Recorder
from edge.live.service import LoopService
from edge.pipeline import Frame
from edge.recording.settings import RecordingSettings
from firmware_bridge.feeder import DryFeeder, Feeder
from firmware_bridge.feeder.manual import open_feeder, standalone_feeder
from firmware_bridge.link import Link
from firmware_bridge.usb import usb_serial_problems
from maps.store.database import StoreUnavailableError, check_writable
from maps.store.location import Db, StoreLocation
from maps.store.writer import StoreWriter


def run(config: Path, db: Db, language: str = "en") -> None:
    """Count until SIGTERM or Ctrl-C. Only bad settings or a foreign store stop it from starting.

    `language` is that of the lines on the console.
    """
    settings = load_settings(config)
    store = boat_store(db)
    with ExitStack() as stack:
        server = stack.enter_context(_sole_instance(settings, config, store))
        service = stack.enter_context(closing(LoopService(store.with_name(f"{store.name}.log"), language)))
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

        model, startup_problems = _model_to_run(settings, config)
        engines = registry_beside(config).engines
        backends = stack.enter_context(closing(BackendManager(model, settings.detector, engines)))
        detectability_of(backends.detector)  # a model that has none takes a moment, which the loop cannot spare

        store.parent.mkdir(parents=True, exist_ok=True)
        recorder = None
        if settings.recording.enabled:
            folder = recordings_folder(settings.recording, store)
            recorder = stack.enter_context(closing(Recorder(folder, settings.recording)))
        store_writer = stack.enter_context(closing(StoreWriter()))
        feeding, supervisor = _start_feeding(stack, settings, link, store)

        parts = LoopComponents(cameras, link, backends, store_writer, recorder, feeding, supervisor)
        loop = LiveLoop(parts, settings.model_dump(), store, started_s=started_s)
        router = Router()
        loop.preview.add_routes(router)
        Preflight(link, settings.baiting, store).add_routes(router)
        with server.serving(router):
            service.run(loop, server.publish, startup_problems)


def examine(config: Path, db: Db, progress: Progress) -> list[DoctorFinding]:
    """Check every part of the boat: by asking its loop if that runs, and else by opening its devices."""
    settings = load_settings(config)
    store = boat_store(db)
    status = started_loop(config)
    if status:
        findings = doctor.check_running(status)
        findings += _check_model(settings, config, None, progress)
    else:
        findings, frames = doctor.check_devices(settings.camera, settings.gps, progress)
        findings += _check_model(settings, config, frames, progress)
    findings.append(doctor.check_disk(store, recordings_folder(settings.recording, store), settings.recording))
    if not status and settings.feeder.mode != "off":
        findings.append(doctor.check_feeder(settings.feeder, settings.gps, progress))
    if doctor.has_live_link(findings):
        with open_preflight(store, settings, status is not None, progress) as ask:
            if ask:
                findings += doctor.check_parameters(ask(ParametersRequest()).wrong)
    findings += [DoctorFinding.of("usb", problem) for problem in usb_serial_problems()]
    return findings


def started_loop(path: Path) -> LoopStatus | None:
    """The status of the loop that uses this file, or None if none runs. One that is still starting is an error."""
    status = client.ask_status(path)
    if isinstance(status, StartingStatus):
        raise CrabmapError(Code.LOOP_STARTING, tr("crabmap is just starting; try again in a few seconds"))
    return status if isinstance(status, LoopStatus) else None


@contextmanager
def open_preflight(store: Path, settings: Settings | None, running: bool, progress: Progress) -> Iterator[Ask | None]:
    """A way to ask the boat's link: through the running loop, or else by opening it. None if there is no link."""

    def ask_loop(request: Request[ResponseT]) -> ResponseT:
        response = client.ask(store, request, progress)
        if response is None:
            raise CrabmapError(Code.LOOP_SILENT, tr("crabmap has just stopped; try again"))
        return response

    if running:
        yield ask_loop
    elif settings and settings.gps.source:
        with closing(Link(settings.gps)) as link:
            router = Router()
            Preflight(link, settings.baiting, store).add_routes(router)
            yield partial(router.answer, progress=progress)
    else:
        yield None


@contextmanager
def idle_feeder(config: Path) -> Iterator[Feeder]:
    """The feeder, to be run by hand whatever its mode. No loop can start meanwhile."""
    require_linux()
    settings = load_settings(config)
    if client.ask_status(config).running:
        message = tr("crabmap is running; stop it first, with `sudo systemctl stop crabmap`")
        raise CrabmapError(Code.LOOP_RUNNING, message)
    with _sole_instance(settings, config, None), standalone_feeder(settings.feeder, settings.gps) as feeder:
        yield feeder


def film(config: Path, name: str, seconds: float, progress: Progress) -> Iterator[np.ndarray]:
    """Film a checkerboard with the camera that has this name in the settings."""
    cameras = {camera.name: camera for camera in load_settings(config).camera}
    if name not in cameras:
        names = join_messages(tr(" and "), cameras)
        message = tr("{config} has no camera named {name}, only {names}", config=config, name=name, names=names)
        raise CrabmapError(Code.OPTION_INVALID, message)
    return film_board(cameras[name], seconds, progress)


def require_linux() -> None:
    if sys.platform != "linux":
        raise CrabmapError(Code.SYSTEM_UNSUPPORTED, tr("the boat's commands run on Linux only"))


def boat_store(db: Db) -> Path:
    """The file of a boat's store. A server's URL is refused."""
    require_linux()
    path = StoreLocation.of(db).path
    if path is None:
        message = tr("a boat stores to a file, since it has no network; `crabmap merge` takes that to a server")
        raise CrabmapError(Code.OPTION_INVALID, message)
    return path


def recordings_folder(settings: RecordingSettings, store: Path) -> Path:
    return store.parent / Path(settings.folder).expanduser()


@contextmanager
def _sole_instance(settings: Settings, config: Path, store: Path | None) -> Iterator[RpcServer]:
    """Keep other loops off these files, and answer at their addresses."""
    paths = [store, config] if store else [config]
    identity = LoopIdentity(
        boat=settings.boat.name, store=str(store.resolve()) if store else None, config=str(config.resolve())
    )
    with closing(InstanceLock(*paths)) as lock, closing(RpcServer(lock, identity)) as server:
        yield server


def _model_to_run(settings: Settings, config: Path) -> tuple[ModelFile, dict[str, Problem]]:
    """The model, and the status's problem if a damaged one had to give way to the one before."""
    if settings.detector.model:
        return model_of(settings, config), {}
    model, damage = registry_beside(config).current_or_earlier()
    problems = {"model": Problem(Code.MODEL_EARLIER, damage)} if damage else {}
    return model, problems


def _start_feeding(
    stack: ExitStack, settings: Settings, link: Link, store: Path
) -> tuple[FeedController | None, PlanSupervisor]:
    supervisor = PlanSupervisor(link, settings.baiting, settings.feeder.lapse_h, store)
    stack.callback(supervisor.close)
    supervisor.thread.start()
    if settings.feeder.mode == "off":
        return None, supervisor
    feeder = open_feeder(settings.feeder, link) if settings.feeder.mode == "on" else DryFeeder()
    controller = FeedController(
        settings.feeder, settings.baiting, feeder, link.subscribe(), store, lambda: supervisor.objection
    )
    stack.callback(controller.close)
    controller.thread.start()
    return controller, supervisor


def _check_model(
    settings: Settings, config: Path, frames: list[Frame] | None, progress: Progress
) -> list[DoctorFinding]:
    """Load the model, and try it on the frames. Those are None while a running loop holds the GPU."""
    try:
        model = model_of(settings, config)
        findings = [doctor.check_model(model)]
        if frames is not None:
            with closing(BackendManager(model, settings.detector, registry_beside(config).engines)) as backends:
                findings += doctor.check_counting(settings.camera, frames, backends, progress)
    except (CrabmapError, OSError) as error:
        return [doctor.unusable_model(error)]
    return findings

"""Commands for the boat itself."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.cells import cell_len
from typer import Argument, Exit, Option, Typer

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import join_messages, tr
from crabmap.cli.console import console_language, finding, gap_cause_name, localised, progress_bars, tell

if TYPE_CHECKING:
    from edge.ipc.status import CameraStatus, LoopIdentity, LoopStatus

Config = Annotated[Path, Option(help="The boat's settings.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
DEFAULT_CONFIG = Path("boat.toml")
DEFAULT_STORE = Path("crabs.db")

models = Typer(help="Install a model on the boat, or go back.", no_args_is_help=True, rich_markup_mode=None)


def run(
    db: Annotated[str, Option(help="The store's file. It is made if need be.")], config: Config = DEFAULT_CONFIG
) -> None:
    """Count live, through any fault, until stopped."""
    from crabmap.wiring import boat

    boat.run(config, db, console_language())


def doctor(
    config: Config = DEFAULT_CONFIG,
    db: Annotated[str | None, Option(help="The store. By default, crabs.db beside the settings.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check that the boat is ready.

    It checks the cameras, fix, clock, model, back end, speed, disk and feeder.
    """
    from crabmap.wiring import boat
    from edge.live.wording import describe_part

    with progress_bars() as progress:
        findings = boat.examine(config, db or config.parent / DEFAULT_STORE, progress)
    if as_json:
        print(json.dumps([asdict(each) for each in findings], indent=2))
    else:
        for each in findings:
            line = tr("{part}: {text}", part=describe_part(each.part), text=each.text)
            tell(f"{_verdict(each.ok)}  {localised(line)}")
    failed = [describe_part(each.part) for each in findings if not each.ok]
    if failed:
        message = tr("the boat is not ready: {parts}", parts=join_messages(tr(", "), failed))
        first_code = next(each.code for each in findings if not each.ok)
        raise CrabmapError(first_code, message)


def _verdict(ok: bool) -> str:
    """The first column of the doctor's lines, padded to one width."""
    passed = localised(tr("ok"))
    failed = localised(tr("FAIL"))
    verdict = passed if ok else failed
    return verdict + " " * (max(cell_len(passed), cell_len(failed)) - cell_len(verdict))


def status(
    as_json: AsJson = False,
    db: Annotated[Path | None, Option(help="Ask the loop that uses this store.")] = None,
    config: Annotated[Path | None, Option(help="Ask the loop that uses these settings.")] = None,
) -> None:
    """Show what the running loop is doing.

    With no --db or --config, it asks the loop that uses this folder's boat.toml or crabs.db. If there is none, it
    asks the first loop that started on this computer, and says whose that is. The exit status is 1 if none is running.
    """
    from edge.ipc.client import find_loop, status_in

    named = db or config
    is_elsewhere = False
    if named:
        found = find_loop(named)
    else:
        found = find_loop(DEFAULT_CONFIG) or find_loop(DEFAULT_STORE)
        if not found:
            found = find_loop(None)
            is_elsewhere = found is not None

    if as_json:
        printed = status_in(found).model_dump()
        if found:
            printed["loop"] = found.identity.model_dump()
            printed["from_another_folder"] = is_elsewhere
        print(json.dumps(printed, indent=2))
        raise Exit(0 if found else 1)
    if not found:
        message = tr("no loop is running; start one with `crabmap run` or `sudo systemctl start crabmap`")
        raise CrabmapError(Code.LOOP_SILENT, message)
    if is_elsewhere:
        tell(_whose_loop(found.identity))
    for line in _status_lines(found.status) if found.status else [tr("Starting")]:
        tell(line)


def _whose_loop(identity: "LoopIdentity") -> str:
    return tr(
        "No loop uses this folder's boat.toml or crabs.db. "
        'This is the loop of the boat "{boat}" (store: {store}; settings file: {config}).',
        boat=identity.boat,
        store=identity.store or tr("none"),
        config=identity.config,
    )


def _status_lines(status: "LoopStatus") -> Iterator[str]:
    from edge.feeding.states import describe_feeding
    from edge.live.wording import describe_backend, describe_fix, describe_part

    yield tr("Running for {minutes:.1f} min", minutes=status.uptime_s / 60)
    if status.survey_id:
        yield tr("Survey {id}: {count}", id=status.survey_id, count=finding(status.crabs_seen, status.area_viewed_m2))
    else:
        yield tr("No survey yet: it begins with the first fix")
    if status.fix:
        yield tr("Fix: {fix}", fix=describe_fix(status.fix))
    for camera in status.cameras:
        yield _camera_line(camera)
    yield tr("Back end: {backend}", backend=describe_backend(status.backend, status.fallback))
    yield tr("Model: {model}", model=status.model)
    yield tr("Recording: {folder}", folder=status.recording or tr("none"))
    yield tr("Feeding: {state}", state=describe_feeding(status.feeding)) if status.feeding else tr("Feeding: off")
    for part, problem in status.problems.items():
        yield tr("PROBLEM with {part}: {problem}", part=describe_part(part), problem=problem)
    for contradiction in status.contradictions:
        yield tr("Check the settings of {contradiction}", contradiction=contradiction)


def _camera_line(camera: "CameraStatus") -> str:
    line = tr(
        "Camera {name}: {fps:g} frames a second, {counted_fps:g} counted, {delay_s:.2f} s behind",
        name=camera.name,
        fps=camera.fps,
        counted_fps=camera.counted_fps,
        delay_s=camera.delay_s,
    )
    if camera.gap:
        line = tr("{camera}; latest gap: {cause}", camera=line, cause=gap_cause_name(camera.gap.value))
    return line


def calibrate(
    source: Annotated[Path | None, Argument(metavar="INPUT", help="A video or a folder of pictures.")] = None,
    camera: Annotated[str | None, Option(help="In place of INPUT: film with this camera of the settings.")] = None,
    latency: Annotated[
        Path | None, Option(metavar="RECORDING", help="In place of INPUT: measure latency_s from this recording.")
    ] = None,
    corners: Annotated[str, Option(help="The board's inner corners, across and down.")] = "9x6",
    seconds: Annotated[float, Option(min=1, max=600, help="How long to film.")] = 60,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Measure a camera's field of view and lens distortion, or its latency.

    The lens needs pictures of a checkerboard under water. The latency needs a recording with turns and stops.
    """
    from crabmap.wiring import boat
    from edge.camera import calibrate as lens
    from edge.media.inputs import sampled_frames

    if latency and source is None and camera is None:
        _tell_latencies(latency)
        return
    if latency or (source is None) == (camera is None):
        message = tr("give either a video or folder, or --camera NAME, or --latency RECORDING")
        raise CrabmapError(Code.OPTION_INVALID, message)
    match = re.fullmatch(r"\s*(\d{1,2})\s*[xX×*, ]\s*(\d{1,2})\s*", corners)
    if not match or min(map(int, match.groups())) < 3:
        message = tr("--corners must be like 9x6, which is a board of 10 by 7 squares, not {text!r}", text=corners)
        raise CrabmapError(Code.OPTION_INVALID, message)
    with progress_bars() as progress:
        frames = sampled_frames(source, 0.4, progress) if source else boat.film(config, camera or "", seconds, progress)
        found = lens.calibrate(frames, (int(match[1]), int(match[2])))
    comment = tr(
        "# For its [[camera]] block. From {views} views, which fit to {residual_px:.2f} px.",
        views=found.views,
        residual_px=found.residual_px,
    )
    tell(comment)
    print(f"hfov_deg = {found.hfov_deg:.1f}")
    print(f"distortion = [{found.distortion[0]:.4f}, {found.distortion[1]:.4f}]")


def _tell_latencies(folder: Path) -> None:
    from edge.live.latency import measure_latencies

    with progress_bars() as progress:
        latencies = measure_latencies(folder, progress)
    for name, found in latencies.items():
        if found is None:
            tell(
                tr("# Camera {name} could not be measured: its pictures do not match the track well enough.", name=name)
            )
            continue
        comment = tr(
            "# For the [[camera]] block of {name}, give or take {error_s:.2f} s. It was recorded with {setting_s:g}.",
            name=name,
            error_s=found.error_s,
            setting_s=found.setting_s,
        )
        tell(comment)
        print(f"latency_s = {found.latency_s:.2f}")


@models.command()
def install(file: Annotated[Path, Argument(help="A model file.")], config: Config = DEFAULT_CONFIG) -> None:
    """Check a model, build its engine, and switch to it."""
    from crabmap.wiring import models
    from edge.live.wording import describe_backend

    with progress_bars() as progress:
        model, backends = models.install(file, config, progress)
    message = tr(
        "Installed {digest}. It runs on {backend}. A running loop changes to it when it restarts.",
        digest=model.sha256[:16],
        backend=describe_backend(backends.detector.backend.name, backends.fallback),
    )
    tell(message)


@models.command()
def rollback(config: Config = DEFAULT_CONFIG) -> None:
    """Go back to the model before."""
    from crabmap.wiring import models

    model = models.roll_back(config)
    tell(tr("Went back to {path}. A running loop changes to it when it restarts.", path=model.path))


@models.command()
def show(config: Config = DEFAULT_CONFIG) -> None:
    """Name the model that the boat counts with."""
    from crabmap import settings
    from crabmap.wiring import models

    model = models.model_of(settings.load_settings(config), config)
    info = model.info
    print(model.path)
    print(f"SHA-256 {model.sha256}")
    tell(tr("Threshold {threshold:g}, after {enhancement}", threshold=info.threshold, enhancement=info.enhancement))
    tell(tr("Verifier: {architecture}", architecture=info.verifier.architecture if info.verifier else tr("none")))

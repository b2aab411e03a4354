"""Commands for the boat itself."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from crabmap.cli.console import finding, progress_bars

Config = Annotated[Path, Option(help="The boat's settings.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
_CONFIG = Path("boat.toml")

models = Typer(help="Install a model on the boat, or go back.", no_args_is_help=True, rich_markup_mode=None)


def run(db: Annotated[str, Option(help="The store's file. It is made if need be.")], config: Config = _CONFIG) -> None:
    """Count live, through any fault, until stopped."""
    from crabmap.wiring import boat

    boat.run(config, db)


def doctor(
    config: Config = _CONFIG,
    db: Annotated[str | None, Option(help="The store. By default, crabs.db beside the settings.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check the cameras, fix, clock, model, back end, speed, disk and feeder."""
    from crabmap.wiring import boat

    with progress_bars() as progress:
        findings = boat.examine(config, db or config.parent / "crabs.db", progress)
    lines = [f"{'ok' if each.ok else 'FAIL':4}  {each.part}: {each.text}" for each in findings]
    print(json.dumps(list(map(asdict, findings)), indent=2) if as_json else "\n".join(lines))
    if failed := [each.part for each in findings if not each.ok]:
        raise CrabmapError(Code.OPTION_INVALID, tr("the boat is not ready: {failed}", failed=", ".join(failed)))


def status(
    as_json: AsJson = False,
    db: Annotated[Path | None, Option(help="Ask the loop that uses this store.")] = None,
    config: Annotated[Path | None, Option(help="Ask the loop that uses these settings.")] = None,
) -> None:
    """Show what the running loop is doing. The exit status is 1 if none is running."""
    from edge.ipc.instance_lock import ask_status

    now = ask_status(db or config)
    if as_json:
        print(json.dumps(now, indent=2))
        raise Exit(0 if now["running"] else 1)
    if not now["running"]:
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr("no loop is running; start one with `crabmap run` or `sudo systemctl start crabmap`"),
        )
    print("Starting" if now.get("starting") else "\n".join(_described(now)))


def _described(now: dict[str, Any]) -> list[str]:
    from edge.feeding.states import describe_feeding

    count = finding(now["crabs_seen"], now["area_viewed_m2"])
    lines = [
        f"Running for {now['uptime_s'] / 60:.1f} min",
        f"Survey {now['survey_id']}: {count}" if now["survey_id"] else "No survey yet: it begins with the first fix",
    ]
    if fix := now["fix"]:
        lines.append(f"Fix: {fix['quality']} at {fix['lat']:.6f}, {fix['lon']:.6f}")
    for each in now["cameras"]:
        rates = f"{each['fps']:g} frames a second, {each['counted_fps']:g} counted, {each['delay_s']:.2f} s behind"
        lines.append(f"Camera {each['name']}: {rates}" + (f"; latest gap: {each['gap']}" if each["gap"] else ""))
    lines.append(f"Back end: {now['backend']}" + (f", as {now['fallback']}" if now["fallback"] else ""))
    lines += [f"Model: {now['model']}", f"Recording: {now['recording'] or 'none'}"]
    lines.append(f"Feeding: {describe_feeding(now['feeding']) if now.get('feeding') else 'off'}")
    lines += [f"PROBLEM with {part}: {text}" for part, text in now["problems"].items()]
    return lines + [f"Check the settings of {line}" for line in now["contradictions"]]


def calibrate(
    source: Annotated[Path | None, Argument(metavar="[INPUT]", help="A video or a folder of pictures.")] = None,
    camera: Annotated[str | None, Option(help="In place of INPUT: film with this camera of the settings.")] = None,
    corners: Annotated[str, Option(help="The board's inner corners, across and down.")] = "9x6",
    seconds: Annotated[float, Option(min=1, max=600, help="How long to film.")] = 60,
    config: Config = _CONFIG,
) -> None:
    """Measure the field of view and lens distortion from a checkerboard under water."""
    from crabmap.wiring import boat
    from edge.camera import calibrate as lens
    from edge.media.inputs import sampled_frames

    if (source is None) == (camera is None):
        raise CrabmapError(Code.OPTION_INVALID, tr("give either a video or folder, or --camera NAME"))
    match = re.fullmatch(r"\s*(\d{1,2})\s*[xX×*, ]\s*(\d{1,2})\s*", corners)
    if not match or min(map(int, match.groups())) < 3:
        raise CrabmapError(
            Code.OPTION_INVALID,
            tr("--corners must be like 9x6, which is a board of 10 by 7 squares, not {corners!r}", corners=corners),
        )
    with progress_bars() as progress:
        frames = sampled_frames(source, 0.4, progress) if source else boat.film(config, camera or "", seconds, progress)
        found = lens.calibrate(frames, (int(match[1]), int(match[2])))
    print(f"# For its [[camera]] block. From {found.views} views, which fit to {found.residual_px:.2f} px.")
    print(f"hfov_deg = {found.hfov_deg:.1f}\ndistortion = [{found.distortion[0]:.4f}, {found.distortion[1]:.4f}]")


@models.command()
def install(file: Annotated[Path, Argument(help="A model file.")], config: Config = _CONFIG) -> None:
    """Check a model, build its engine, and switch to it."""
    from crabmap.wiring import models

    with progress_bars() as progress:
        model, backends = models.install(file, config, progress)
    backend = backends.detector.backend.name + (f", as {backends.fallback}" if backends.fallback else "")
    print(f"Installed {model.sha256[:16]}. It runs on {backend}. A running loop changes to it when it restarts.")


@models.command()
def rollback(config: Config = _CONFIG) -> None:
    """Go back to the model before."""
    from crabmap.wiring import models

    print(f"Went back to {models.roll_back(config).path}. A running loop changes to it when it restarts.")


@models.command()
def show(config: Config = _CONFIG) -> None:
    """Name the model that the boat counts with."""
    from crabmap import settings
    from crabmap.wiring import models

    model = models.model_of(settings.load_settings(config), config)
    print(f"{model.path}\nSHA-256 {model.sha256}\nThreshold {model.info.threshold:g}, after {model.info.enhancement}")
    print(f"Verifier: {model.info.verifier.architecture if model.info.verifier else 'none'}")

"""Commands for looking at pictures and models."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.file_kinds import BOXES, TIMINGS
from crabcore.files import refuse_overwrite, refuse_overwrites, scratch_place, write_text
from crabcore.translation import tr
from crabmap.cli.console import note, progress_bars

Source = Annotated[Path, Argument(metavar="INPUT", help="A picture, a video or a folder of them.")]


def enhance(
    source: Source,
    out: Annotated[Path, Option(help="A folder. Pictures become PNG and videos MP4, with the same stem.")],
    method: Annotated[str, Option(help="See `crabmap methods`.")] = "two-step",
    sheet: Annotated[bool, Option("--sheet", help="Also write the stages side by side, in OUT/sheets.")] = False,
) -> None:
    """Clear murky underwater pictures or video."""
    from edge.enhance.files import enhance_files

    _refuse_overwriting_media(source, out, sheet)
    with progress_bars() as progress:
        count = enhance_files(source, out, method, sheet, progress)
    print(f"Enhanced {count} {'file' if count == 1 else 'files'} into {out}")


def detect(
    source: Source,
    model: Annotated[Path | None, Option(help="A model file, or 'full'. [default: the slim starter]")] = None,
    confidence: Annotated[float | None, Option(help="In place of the model's own threshold.")] = None,
    json_file: Annotated[Path | None, Option("--json", help="Write the boxes here.")] = None,
    out: Annotated[Path | None, Option(help="A folder for copies with the boxes drawn.")] = None,
) -> None:
    """Find crabs in raw pictures or video. With neither --json nor --out, the boxes are printed."""
    from edge.detect.detector import Detector
    from edge.detect.files import detect_files
    from edge.detect.model_file import load_model

    if json_file:
        refuse_overwrite(json_file, source, *([model] if model else []), kind=BOXES)
        scratch_place(json_file.parent)  # an unwritable place is refused before the work, not after
    if out:
        _refuse_overwriting_media(source, out)
    detector = Detector(load_model(model), confidence)
    with progress_bars() as progress:
        boxes = detect_files(source, detector, out, progress)
    text = "[" + ",".join(f"\n  {json.dumps(box)}" for box in boxes) + "\n]\n"
    if json_file:
        write_text(json_file, text)
    elif not out:
        print(text, end="")
    note(f"Boxes: {len(boxes)}")


def _refuse_overwriting_media(source: Path, out: Path, sheets: bool = False) -> None:
    """One picture's result may have the name of another input, through a link or a nested folder."""
    from edge.media.inputs import find_inputs

    inputs = find_inputs(source, out)
    outputs = [out / item.output_name for item in inputs]
    if sheets:
        outputs += [out / "sheets" / f"{item.name}.png" for item in inputs]
    refuse_overwrites(outputs, (item.path for item in inputs))


def bench(
    video: Annotated[Path, Argument(help="Footage from a moving boat, at the size that it films.")],
    json_file: Annotated[Path | None, Option("--json", help="Write the figures here too.")] = None,
    model: Annotated[Path | None, Option(help="A model file, or 'full'. [default: the slim starter]")] = None,
    backend: Annotated[str, Option(help="As in the settings: auto, cpu, or one by its name.")] = "auto",
    threads: Annotated[int | None, Option(min=1, max=256, help="For the network. [default: the cores, to 4]")] = None,
    frames: Annotated[int, Option(min=1, help="The most to take, from the video's start.")] = 600,
) -> None:
    """Time each stage of a frame, and the replay of a video."""
    from crabmap.wiring import models
    from edge.media.images import is_image
    from edge.media.video import Video
    from edge.survey import benchmark

    if is_image(video):
        raise CrabmapError(Code.MEDIA_UNREADABLE, tr("{path} is a still picture, not a video", path=video))
    clip = Video(video, needs_time=False)
    if json_file:
        inputs = [video, model] if model else [video]
        refuse_overwrite(json_file, *inputs, kind=TIMINGS)
        scratch_place(json_file.parent)
    with progress_bars() as progress, models.backends_for_bench(model, backend, threads, progress) as backends:
        figures = benchmark.bench(clip, backends.detector, frames, progress) | {"fallback": backends.fallback}
    if json_file:
        write_text(json_file, json.dumps(figures, indent=2) + "\n")
    print(benchmark.as_text(figures))


def simulate(
    out: Annotated[Path, Option(help="The folder to write.")],
    seed: Annotated[int, Option(min=0, help="Chooses the pond, its water and the receiver's errors.")] = 0,
    cameras: Annotated[int, Option(min=1, max=2)] = 1,
    fps: Annotated[float, Option(min=1, max=60)] = 10,
    speed_m_s: Annotated[float, Option(min=0.2, max=3)] = 1.0,
    width_m: Annotated[float, Option(min=6, max=200, help="Of the pond, west to east.")] = 18,
    length_m: Annotated[float, Option(min=10, max=200, help="Of the pond, south to north.")] = 24,
    crabs_per_m2: Annotated[float, Option(min=0, max=5)] = 0.9,
    weed_share: Annotated[float, Option(min=0, max=1)] = 0.1,
    height_m: Annotated[
        float, Option(min=0.15, max=3, help="Of the cameras above the bottom, on average. It varies by 18%.")
    ] = 0.85,
    tilt_deg: Annotated[float, Option(min=0, max=80, help="Of the cameras, forwards from straight down.")] = 0,
    visibility_m: Annotated[
        float | None,
        Option(min=0.2, max=50, help="The distance that leaves 2% of a thing's contrast. Usually 6 to 16."),
    ] = None,
    north_visibility_m: Annotated[
        float | None, Option(min=0.2, max=50, help="The same for the pond's north half, where it differs.")
    ] = None,
    lamps: Annotated[int, Option(min=1, max=2, help="Two make two bright spots.")] = 1,
    particles: Annotated[int, Option(min=0, max=1000, help="Lit particles in each frame.")] = 0,
    weed_sway_m: Annotated[float, Option(min=0, max=0.3, help="How far the weed's blades swing.")] = 0,
    rtk: Annotated[bool, Option("--rtk", help="A centimetre receiver with a compass.")] = False,
    seconds: Annotated[float, Option(min=1, help="End the trip after this long.")] = 86400,
) -> None:
    """Write a simulated trip, with its truth."""
    from crabmap.wiring import simulate as simulator
    from pondsim.boat import BoatSettings
    from pondsim.camera import Camera
    from pondsim.receiver import RTK, Receiver
    from pondsim.trip import Scenario, usual_water
    from pondsim.water import scattering_per_m
    from pondsim.world import PondSettings

    measures = (fps, speed_m_s, width_m, length_m, crabs_per_m2, weed_share, height_m, tilt_deg, weed_sway_m, seconds)
    if any(math.isnan(each or 0) for each in (*measures, visibility_m, north_visibility_m)):
        raise CrabmapError(Code.NUMBER_INVALID, tr("every option must be a number, and nan is not"))
    water = replace(usual_water(seed), lamps=lamps, particles=particles)
    if visibility_m:
        water = replace(water, scattering_per_m=scattering_per_m(visibility_m))
    pond = PondSettings(
        width_m,
        length_m,
        heights_m=(height_m / 0.85 * 0.7, height_m / 0.85),
        crabs_per_m2=crabs_per_m2,
        weed_share=weed_share,
        north_murk=scattering_per_m(north_visibility_m) / water.scattering_per_m if north_visibility_m else 1,
        weed_sway_m=weed_sway_m,
    )
    both_cameras = (Camera("port", tilt_deg=tilt_deg), Camera("starboard", tilt_deg=tilt_deg, starboard_m=0.3))
    scenario = Scenario(
        seed,
        pond,
        BoatSettings(speed_m_s),
        both_cameras[:cameras],
        RTK if rtk else Receiver(),
        water,
        fps=fps,
        max_duration_s=seconds,
    )
    with progress_bars() as progress:
        truth = simulator.simulate(scenario, out, progress)
    videos = " ".join(str(out / name) for name in truth.videos)
    print(f"Wrote {out}. To count it:")
    print(
        f"crabmap replay {videos} --gps {out / 'gps.nmea'} --start first-fix --config {out / 'boat.toml'} --db crabs.db"
    )

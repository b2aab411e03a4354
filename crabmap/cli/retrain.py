"""The engineer's commands from footage to an evaluated model. See docs/engineer.md."""

import json
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import check_output, refuse_filled, refuse_overwrite, refuse_overwrites, write_bytes, write_text
from crabcore.translation import tr
from crabmap.cli.console import note, progress_bars

Data = Annotated[list[Path], Argument(metavar="DATA", help="Data sets in YOLO, COCO, Pascal VOC or LabelMe form.")]
_DEFAULT_MINUTES = 30
_PROBLEMS_SHOWN = 20


def frames(
    sources: Annotated[list[Path], Argument(metavar="VIDEO", help="Videos, or folders of them.")],
    out: Annotated[Path, Option(help="A new folder.")],
    count: Annotated[int, Option(min=1, max=20_000, help="The most frames to pick, from all videos together.")] = 200,
) -> None:
    """Pick sharp, varied frames to label."""
    from trainer.label.frames import pick_frames

    with progress_bars() as progress:
        counts = pick_frames(sources, out, count, progress)
    for domain, picked in counts.items():
        print(f"{domain}: {picked}")
    short = "" if sum(counts.values()) == count else " The rest are blurred, dark, or too like these."
    print(f"Frames in {out / 'images'}: {sum(counts.values())}.{short}")


def prelabel(
    source: Annotated[Path, Argument(metavar="FOLDER", help="Pictures, such as `crabmap frames` writes.")],
    out: Annotated[Path, Option(help="A new folder.")],
    model: Annotated[
        str | None, Option(help="In place of the starter: a model file, 'owlvit', or an OWL-ViT's name or folder.")
    ] = None,
    classes: Annotated[
        list[str] | None,
        Option("--class", help="What OWL-ViT looks for, in English. Repeat it for more. [default: crab]"),
    ] = None,
    confidence: Annotated[float | None, Option(min=0.01, max=1, help="[default: half the model's threshold]")] = None,
) -> None:
    """Propose boxes to correct in CVAT or Label Studio."""
    from trainer.label import prelabel as labelling

    refuse_filled(out)  # before a download
    with progress_bars() as progress:
        proposals = labelling.prelabel(source, out, labelling.open_proposer(model, classes or []), confidence, progress)
    boxes = sum(len(each.found) for each in proposals)
    print(f"Wrote {out}, least certain first. Pictures: {len(proposals)}. Model-labelled boxes: {boxes}.")


def check(
    data: Data, everything: Annotated[bool, Option("--all", help="List every problem, not the first 20.")] = False
) -> None:
    """Look data sets over for bad boxes, duplicates and leaks."""
    from trainer.data import check as checking
    from trainer.data.dataset import read_dataset

    faults = 0
    for dataset in map(read_dataset, data):
        with progress_bars() as progress:
            problems = checking.check(dataset, progress)
        print(*checking.describe(dataset), sep="\n")
        for problem in problems if everything else problems[:_PROBLEMS_SHOWN]:
            print(f"  {'Fault' if problem.fatal else 'Remark'}: {problem.message}")
        if len(problems) > _PROBLEMS_SHOWN and not everything:
            print(f"  and {len(problems) - _PROBLEMS_SHOWN} more, which --all lists")
        faults += sum(problem.fatal for problem in problems)
    if faults:
        message = tr("1 fault found") if faults == 1 else tr("{count} faults found", count=faults)
        raise CrabmapError(Code.DATASET_INVALID, message)
    print("No faults found.")


def anchors(data: Data, out: Annotated[Path, Option(help="The plot, as PNG.")] = Path("anchors.png")) -> None:
    """Compare K-means++, K-means and COCO's anchors on the training boxes."""
    from trainer.data.dataset import read_dataset
    from trainer.evaluate import anchor_sets

    check_output(out, ".png")
    if out.exists():
        splits = (split for path in data for split in read_dataset(path).splits.values())
        refuse_overwrites([out], (sample.path for split in splits for sample in split))
    sizes_px = anchor_sets.box_sizes_px(data)
    sets = anchor_sets.anchor_sets(sizes_px)
    write_bytes(out, anchor_sets.as_png(sizes_px, sets))
    print(anchor_sets.as_text(sets), f"Wrote {out}", sep="\n")


def train(
    data: Data,
    out: Annotated[Path, Option(help="A folder for model.onnx, the curves and the checkpoint.")],
    minutes: Annotated[float | None, Option(max=10_080, help="How long the whole command takes. [default: 30]")] = None,
    steps: Annotated[int | None, Option(min=1, help="In place of --minutes, for a run that repeats exactly.")] = None,
    init: Annotated[str | None, Option(help="A model file to start from, 'full' or 'none'. [default: slim]")] = None,
    network: Annotated[str | None, Option(help="With --init none: slim, full, yolov5s… [default: slim]")] = None,
    distil: Annotated[bool, Option("--distil", help="Teach a new slim network to imitate --init.")] = False,
    verifier: Annotated[
        bool | None, Option("--verifier/--no-verifier", help="Fit a verifier too. [default: if --init has one]")
    ] = None,
    enhancement: Annotated[str | None, Option(help="See `crabmap methods`. [default: that of --init]")] = None,
    jerlov: Annotated[bool, Option("--jerlov", help="Also show the pictures in Jerlov's ten waters.")] = False,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    batch: Annotated[int, Option(min=2, max=1024, help="Per process, in tiles of 192 pixels. Raise it on a GPU.")] = 16,
    learning_rate: Annotated[float | None, Option(min=1e-6, max=1, help="In place of the usual one.")] = None,
    box_loss: Annotated[str, Option(help="diou or giou.")] = "diou",
    anchors: Annotated[str, Option(help="auto, kmeans++, kmeans or coco.")] = "auto",
    nms_iou: Annotated[float, Option(min=0.05, max=1, help="Of two boxes that overlap more, one is dropped.")] = 0.45,
    dmcl: Annotated[bool, Option("--dmcl", help="Domain mix-up with a contrastive loss.")] = False,
    size: Annotated[str | None, Option(help="The network's input, such as 640x384. [default: that of --init]")] = None,
) -> None:
    """Train a detector and its verifier. The same command carries on after an interruption."""
    started_s = time.monotonic()
    from edge.detect.model_file import load_model
    from edge.enhance import Enhancement
    from trainer.nets.architectures import architecture_named
    from trainer.train import run
    from trainer.train.recipe import FINE_TUNING_RATE, FROM_SCRATCH_RATE, Recipe, input_size

    start = None if init and init.lower() == "none" else load_model(init)
    if network and start:
        raise CrabmapError(Code.OPTION_INVALID, tr("--network goes with --init none; else use --init full"))
    if start:
        refuse_overwrite(out / "model.onnx", start.path)
    architecture = architecture_named(network or "slim")
    minutes = _DEFAULT_MINUTES if minutes is None and steps is None else minutes
    rate = learning_rate or (FINE_TUNING_RATE if start and not distil else FROM_SCRATCH_RATE)
    recipe = Recipe(
        steps, minutes, seed, rate, small_tiles=batch, box_loss=box_loss.lower(), anchors=anchors.lower(), dmcl=dmcl
    )
    method = Enhancement.named(enhancement) if enhancement else None
    with progress_bars() as progress:
        trained = run.train(
            data,
            out,
            recipe,
            start,
            method,
            architecture=architecture,
            distil=distil,
            jerlov=jerlov,
            verifier=verifier,
            size_px=input_size(size) if size else None,
            nms_iou=nms_iou,
            started_s=started_s,
            progress=progress,
            tell=note,
        )
    if trained:
        history = trained.history
        scores = trained.info.scores
        how = "stopped early after" if history.stopped_early else "trained for"
        print(f"Wrote {trained.path}: {how} {history.steps} steps, and kept step {history.best_check[0]}.")
        print(
            f"On the validation pictures: AP50 {scores['set_aside_ap50']:.3f}, and at its threshold of "
            f"{trained.info.threshold:g} a recall of {scores['set_aside_recall']:.2f}. "
            "These chose the model, so use `crabmap evaluate` for a fair score."
        )


def evaluate(
    data: Data,
    models: Annotated[
        list[str] | None,
        Option("--model", help="A model file, or 'slim' or 'full'. Give two to compare them. [default: slim]"),
    ] = None,
    out: Annotated[Path | None, Option(help="The report, as HTML.")] = None,
    json_file: Annotated[Path | None, Option("--json", help="The figures.")] = None,
    split: Annotated[str | None, Option(help="val, test or train. [default: val, else test, else all]")] = None,
    confidence: Annotated[float | None, Option(help="In place of the models' own thresholds.")] = None,
    keep_seen: Annotated[bool, Option("--keep-seen", help="Also score what a model was trained on.")] = False,
) -> None:
    """Score a model on labelled pictures, or two side by side."""
    from edge.detect.model_file import load_model
    from trainer.evaluate import evaluation, report

    if models and len(models) > 2:
        raise CrabmapError(Code.OPTION_INVALID, tr("give one model or two, not {count}", count=len(models)))
    files = [load_model(name) for name in models or ["starter"]]
    check_output(out, ".html")
    check_output(json_file, ".json")
    if json_file and json_file.is_file() and b'"ap50_difference"' not in json_file.read_bytes():
        message = tr("{path} exists and is not an evaluation; choose another name", path=json_file)  # it may be labels
        raise CrabmapError(Code.OUTPUT_REFUSED, message)
    with progress_bars() as progress:
        result = evaluation.evaluate(data, files, split and split.lower(), confidence, keep_seen, progress)
    if out:
        write_text(out, report.as_html(result))
    if json_file:
        write_text(json_file, json.dumps(report.as_json(result), indent=2) + "\n")
    print(report.as_text(result))

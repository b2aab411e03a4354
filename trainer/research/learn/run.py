"""`crabmap learn`: from two sets of pictures to a network in an ONNX file."""

import copy
import hashlib
import io
import time
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from torch import nn

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import write_bytes
from crabcore.progress import Progress, silent
from edge.enhance.methods.pixels import to_bytes
from edge.enhance.network import METADATA_KEY, SIDE_STEP_PX, LearnedMethodInfo, run_network
from trainer.data.duplicates import digest
from trainer.data.fingerprint import stable_repr
from trainer.nets.export import OPSET, store_as_fp16
from trainer.nets.precision import autocast, best_device, fast_type
from trainer.research.learn.examples import LearningData, open_examples
from trainer.research.learn.tasks import TASKS, LearningTask
from trainer.train.checkpoint import Checkpoint
from trainer.train.distributed import ProcessGroup
from trainer.train.loop import update_ema

_CHECKPOINT_S = 30.0


@dataclass(frozen=True)
class LearningSettings:
    """The length and the sizes of a run of `crabmap learn`."""

    steps: int = 1000
    width: int = 64
    """Of the published networks."""
    side_px: int = 96
    batch: int = 4
    seed: int = 0


def learn(
    architecture: str,
    source: Path,
    target: Path,
    out: Path,
    settings: LearningSettings,
    ranges: Path | None = None,
    progress: Progress = silent,
) -> LearnedMethodInfo:
    """Train a network and write it to `out`. The same call carries on after a kill.

    A network that is no better than its own input is not written.
    """
    if architecture not in TASKS:
        raise CrabmapError(
            Code.OPTION_INVALID, f"there is no network named {architecture!r}; choose from {', '.join(TASKS)}"
        )
    if out.exists():
        raise CrabmapError(Code.OUTPUT_REFUSED, f"{out} already exists; choose another name")
    if settings.side_px % SIDE_STEP_PX or settings.width % 8:
        raise CrabmapError(Code.OPTION_INVALID, f"the size must be a multiple of {SIDE_STEP_PX}, and the width of 8")
    if ranges and architecture != "watergan":
        raise CrabmapError(Code.OPTION_INVALID, "only watergan takes depth maps")
    torch.manual_seed(settings.seed)
    task = TASKS[architecture](settings.width)
    examples = open_examples(source, target, task.paired, ranges, progress)
    seen = sorted({digest(path) for path in examples.sources + examples.targets})
    run = hashlib.sha256(stable_repr((architecture, settings, seen, examples.ranges)).encode()).hexdigest()
    checkpoint = Checkpoint(out.with_name(f".{out.name}.{run[:12]}.pt"), run)
    generator = _fit(task, examples, settings, checkpoint, progress)
    graph = _as_graph(generator, channels=3 if task.paired else 4)

    info = LearnedMethodInfo(architecture=architecture, steps=settings.steps, seen=seen)
    info.scores = _scores(graph.SerializeToString(), examples, progress)
    if info.scores and not info.scores["psnr_db"] > info.scores["input_psnr_db"]:
        checkpoint.path.unlink(missing_ok=True)
        raise CrabmapError(
            Code.TRAINING_FAILED,
            "on the {pairs:g} validation pairs it scores {psnr_db:.2f} dB, and its input {input_psnr_db:.2f}, "
            "so it was not written; give it more pairs or more steps".format(**info.scores),
        )
    onnx.helper.set_model_props(graph, {METADATA_KEY: info.model_dump_json()})
    write_bytes(out, graph.SerializeToString())
    checkpoint.path.unlink(missing_ok=True)
    return info


def _fit(
    task: LearningTask, examples: LearningData, settings: LearningSettings, checkpoint: Checkpoint, progress: Progress
) -> nn.Module:
    """Returns the generator's average over the later steps, which is steadier than a GAN's last."""
    device = best_device()
    task.to(device).train()
    ema = copy.deepcopy(task.generator).eval()
    groups = [group for group in task.parameter_groups() if group]
    optimizers = [
        torch.optim.Adam(group, task.rate, (0.5 if len(groups) > 1 else 0.9, 0.99), fused=True) for group in groups
    ]
    parts = [task, ema, *optimizers]
    saved_s = time.monotonic()
    first_step = checkpoint.restore(parts, ProcessGroup(device)).get("steps", 0)
    for step in range(first_step, settings.steps):
        batches = examples.batch(settings.batch, settings.side_px, np.random.default_rng([settings.seed, step]))
        # FP16 would need its losses scaled.
        with autocast(device) if fast_type(device) == torch.bfloat16 else nullcontext():
            losses = task(*(torch.from_numpy(each).to(device).permute(0, 3, 1, 2) for each in batches))
        if not losses[0].isfinite():
            raise CrabmapError(Code.TRAINING_FAILED, "the training has diverged; try another seed")
        for loss, group in zip(losses, groups, strict=False):
            loss.backward(inputs=group, retain_graph=group is not groups[-1])
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = task.rate * min(1, (step + 1) / 20, 2 - 2 * step / settings.steps)
            optimizer.step()
        task.zero_grad()
        update_ema(ema, task.generator, 1 / (1 + step / 5))
        if time.monotonic() - saved_s > _CHECKPOINT_S:
            checkpoint.save(parts, {"steps": step + 1})
            saved_s = time.monotonic()
        progress("Training", (step + 1) / settings.steps)
    return ema.cpu()


def _as_graph(generator: nn.Module, channels: int) -> onnx.ModelProto:
    buffer = io.BytesIO()
    sizes = {2: "height", 3: "width"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            generator,
            (torch.zeros(1, channels, 2 * SIDE_STEP_PX, 2 * SIDE_STEP_PX),),
            buffer,  # type: ignore[arg-type]
            input_names=["pictures"],
            output_names=["results"],
            dynamic_axes={"pictures": sizes, "results": sizes},
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load_model_from_string(buffer.getvalue())
    store_as_fp16(graph.graph)
    return graph


def _scores(content: bytes, examples: LearningData, progress: Progress) -> dict[str, float]:
    """Through the file, on pictures of up to 640 px."""
    rows = []
    for path, other in examples.validation:
        source = examples.source(path)
        target = to_bytes(examples.target(other))
        rows.append([cv2.PSNR(to_bytes(each), target) for each in (run_network(content, source), source[..., :3])])
        progress("Checking", len(rows) / len(examples.validation))
    if not rows:
        return {}
    own_db, input_db = np.mean(rows, axis=0).round(2).tolist()
    return {"pairs": len(rows), "psnr_db": own_db, "input_psnr_db": input_db}

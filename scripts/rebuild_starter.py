"""Train a starter model. See docs/starter.md."""

import argparse
from dataclasses import replace
from pathlib import Path

from crabmap.cli.console import one_line_errors, progress_bars
from edge.detect.model_file import STARTERS, load_model
from trainer.starter.recipe import FULL_STARTER, SLIM_STARTER, STUDY_BASE, TrainingStage, build_starter
from trainer.starter.sources import UNDERWATER_SETS, real_frames
from trainer.train.distributed import join_process_group

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, help="the public data; without it, nothing is downloaded or borrowed")
parser.add_argument("--own", type=Path, action="append", default=[], help="a data set of yours with the class crab")
parser.add_argument("--work", type=Path, default=Path("out/starter"), help="for frames, checkpoints and the model")
parser.add_argument("--ponds", type=int, help="how many to simulate, in place of the recipe's number")
parser.add_argument("--length", type=float, default=1, help="multiplies the number of steps")
kinds = parser.add_mutually_exclusive_group()
kinds.add_argument(
    "--slim", nargs="?", const="full", metavar="FROM", help="the slim starter, from a full or slim model"
)
kinds.add_argument("--base", action="store_true", help="train the base of the real study, and no starter")
options = parser.parse_args()


def adjusted(stage: TrainingStage) -> TrainingStage:
    steps = max(1, round(stage.recipe.steps * options.length))
    return replace(stage, recipe=replace(stage.recipe, steps=steps, teacher=options.data and stage.recipe.teacher))


with one_line_errors(), progress_bars() as progress, join_process_group() as group:
    public = [options.data / name for name in UNDERWATER_SETS] if options.data else []
    underwater = real_frames(options.own + public)
    if options.slim:
        plan = SLIM_STARTER
    elif options.base:
        plan = STUDY_BASE
    else:
        plan = FULL_STARTER
    init = load_model(options.slim) if options.slim else None
    is_slim = init and init.info.architecture == plan.architecture
    plan = replace(
        plan,
        stages=tuple(adjusted(stage) for stage in plan.stages if not (stage.imitates and is_slim)),
        ingredients=replace(plan.ingredients, ponds=options.ponds or plan.ingredients.ponds),
        verified=plan.verified and bool(options.data),
    )
    model = build_starter(plan, init, underwater, options.data, options.work, group, progress)
    if group.is_leader:
        shipping = "" if options.base else f" To ship it, copy it to edge/detect/{STARTERS[plan.name].name}."
        print(f"Wrote {model}.{shipping}")

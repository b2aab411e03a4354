"""Train the starter model from nothing, or repeat the trials behind its recipe. See docs/starter.md."""

import argparse
from dataclasses import replace
from pathlib import Path

from crabmap.cli.console import one_line_errors, progress_bars
from trainer.starter.recipe import STARTER, build_starter
from trainer.starter.sources import real_frames
from trainer.starter.trials import TRIALS, run_trial
from trainer.train.team import joined_team

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, help="the public data; without it, nothing is downloaded or borrowed")
parser.add_argument("--own", type=Path, action="append", default=[], help="a data set of yours with the class crab")
parser.add_argument("--work", type=Path, default=Path("out/starter"), help="for frames, checkpoints and the model")
parser.add_argument("--ponds", type=int, default=160, help="how many to simulate")
parser.add_argument("--length", type=float, default=1, help="multiplies the number of steps")
parser.add_argument("--trials", nargs="*", choices=TRIALS, help="run these trials, or all, and build nothing")
options = parser.parse_args()
if options.trials is not None and not options.data:
    parser.error("the trials need --data")

with one_line_errors(), progress_bars() as progress, joined_team() as team:
    crabs = real_frames(options.own + ([options.data / "crabs-seabed"] if options.data else []))
    if options.trials is not None:
        for name in options.trials or TRIALS:
            scores = run_trial(name, crabs, options.data, options.work, progress)
            print(f"{name}:", ", ".join(f"{key} {value:.2f}" for key, value in scores.items()), flush=True)
    else:
        steps = max(1, round(STARTER.recipe.steps * options.length))
        recipe = replace(STARTER.recipe, steps=steps, teacher=options.data and STARTER.recipe.teacher)
        stage = replace(STARTER, recipe=recipe, ingredients=replace(STARTER.ingredients, ponds=options.ponds))
        model = build_starter(crabs, options.data, stage, options.work, team, progress)
        if team.leads:
            print(f"Wrote {model}. To ship it, copy it to edge/detect/starter.onnx.")

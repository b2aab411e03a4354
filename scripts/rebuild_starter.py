"""Train the starter model from scratch. docs/detector.md says what it needs and how long it takes."""

import argparse
from pathlib import Path

from crabmap.cli.console import one_line_errors, progress_bars
from trainer.starter import build_starter, real_sources
from trainer.train.loop import Recipe

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, help="the public data; without it, only the simulator is used")
parser.add_argument("--work", type=Path, default=Path("out/starter"), help="for frames, checkpoints and the model")
parser.add_argument("--ponds", type=int, default=160)
parser.add_argument("--steps", type=int, default=6400)
parser.add_argument("--bfloat16", action="store_true", help="faster on a CPU with AVX-512 BF16 or AMX")
options = parser.parse_args()

with one_line_errors(), progress_bars() as progress:
    real = real_sources(options.data) if options.data else []
    recipe = Recipe(options.steps, bfloat16=options.bfloat16)
    model = build_starter(real, options.ponds, recipe, options.work, progress)
print(f"Wrote {model}. To ship it, copy it to edge/detect/starter.onnx.")

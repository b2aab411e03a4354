"""Fit the chance of detection to the starters, and write edge/count/fitted.json. See docs/chance.md."""

import argparse
from pathlib import Path

from crabcore.files import write_text
from crabmap.cli.console import one_line_errors, progress_bars
from edge.count.fitted import FITTED_PATH
from trainer.starter.chance.recipe import ChanceRecipe, fitted

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public data")
    parser.add_argument("--work", type=Path, default=Path("out/chance"), help="for the clips and their outcomes")
    parser.add_argument("--share", type=float, default=1, help="multiplies the number of clips and pictures")
    parser.add_argument("--out", type=Path, default=FITTED_PATH)
    options = parser.parse_args()
    with one_line_errors(), progress_bars() as progress:
        result, scatter = fitted(ChanceRecipe(options.data, options.work, options.share), progress)
        write_text(options.out, result.model_dump_json(exclude_defaults=True) + "\n")
    print("\n".join([*scatter, f"Wrote {options.out}"]))

"""A training run in a process of its own, to be killed or launched by torchrun. By default it saves every step."""

import os
import sys
from pathlib import Path

import torch

from edge.detect.model_file import load_model
from trainer.train import run
from trainer.train.loop import fit
from trainer.train.recipe import Recipe

data, init, out = map(Path, sys.argv[1:4])
steps, checkpoint_s = map(int, [*sys.argv[4:], 0][:2])


def fit_and_show(net, *args):
    """Leaves each process's own last weights and losses."""
    best, history = fit(net, *args)
    own = {"weights": dict(net.named_parameters()), "losses": history.losses}
    torch.save(own, out / f"rank{os.environ.get('RANK', 0)}.pt")
    return best, history


run.fit = fit_and_show
run.train([data], out, Recipe(steps=steps, small_tiles=2, checkpoint_s=checkpoint_s), load_model(init))

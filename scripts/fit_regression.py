"""Fit the coefficients of the `regression` method, on scikit-image's photographs under random haze."""

import numpy as np
import skimage

from edge.enhance.methods.pixels import to_float
from edge.enhance.methods.regression import features

PHOTOGRAPHS = (skimage.data.astronaut, skimage.data.chelsea, skimage.data.coffee, skimage.data.rocket)
rng = np.random.default_rng(0)
rows = []
answers = []
for photograph in PHOTOGRAPHS:
    clear = to_float(np.ascontiguousarray(photograph()[::2, ::2, ::-1]))
    for t in np.linspace(0.15, 1, 40).tolist():
        light = (rng.uniform(0.4, 0.85) + rng.uniform(-0.12, 0.12, 3)).astype(np.float32)
        rows.append(np.array(features(clear * t + light * (1 - t), light))[:, ::8, ::8].reshape(7, -1).T)
        answers += [t] * len(rows[-1])
coefficients, (squares,), *_ = np.linalg.lstsq(np.vstack(rows).astype(float), answers, rcond=None)
print(tuple(coefficients.round(3).tolist()), f"with an RMS error of {(squares / len(answers)) ** 0.5:.2f} in t")

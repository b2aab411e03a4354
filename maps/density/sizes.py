"""The sizes of the crabs of one visit, in a form that can be kept for a whole season."""

import zlib

import numpy as np

SIZE_EDGES_M = np.geomspace(0.01, 1, 93)
"""Of a box's longer side. Each class is 5% wider than the last."""
SIZES_DTYPE = np.dtype([("counts", "u2", len(SIZE_EDGES_M) - 1), ("height_m", "f4"), ("chance", "f4"), ("setup", "u4")])
"""The camera's height and the chance of detection are means over the places where the crabs were found.

`setup` is a code for the camera and the model, each of which draws its boxes in its own way.
"""


def tally_sizes(efforts: np.ndarray, sightings: np.ndarray, owners: np.ndarray, setup: str = "") -> np.ndarray:
    """One visit's sizes, where the camera's height was measured. `owners` is each sighting's row in `efforts`."""
    tally = np.zeros((), SIZES_DTYPE)
    measured = efforts["height_measured"][owners]
    if measured.any():
        rows = efforts[owners[measured]]
        tally["counts"] = np.histogram(sightings["size_m"][measured], SIZE_EDGES_M)[0].clip(max=2**16 - 1)
        tally["setup"] = zlib.crc32(setup.encode())
        tally["height_m"] = rows["height_m"].mean()
        tally["chance"] = np.mean(rows["area_m2"] / rows["searched_m2"].clip(min=1e-9))
    return tally

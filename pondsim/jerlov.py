"""Jerlov's ten types of water, by the plain image model of Li, Anwar and Porikli, 2020: no lamp, blur or noise."""

import numpy as np

LEFT_PER_M_BGR = {
    "I": (0.982, 0.961, 0.805),
    "IA": (0.975, 0.955, 0.804),
    "IB": (0.968, 0.950, 0.830),
    "II": (0.940, 0.925, 0.800),
    "III": (0.890, 0.885, 0.750),
    "1": (0.875, 0.885, 0.750),
    "3": (0.800, 0.820, 0.710),
    "5": (0.670, 0.730, 0.670),
    "7": (0.500, 0.610, 0.620),
    "9": (0.290, 0.460, 0.550),
}
"""The share of light that a metre leaves. Numerals are open ocean, and digits are coastal."""


def under_water(clear: np.ndarray, range_m: np.ndarray, water: str, depth_m: float, light: float = 0.9) -> np.ndarray:
    """Put a picture from 0 to 1 under water, by U = I T + B (1 − T).

    The veil B is daylight that has come down through `depth_m`.
    """
    left = np.array(LEFT_PER_M_BGR[water], np.float32)
    transmission = left ** range_m[..., None]
    return np.asarray(clear * transmission + light * left**depth_m * (1 - transmission), np.float32)

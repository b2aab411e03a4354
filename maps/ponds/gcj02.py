"""GCJ-02, the shifted coordinates of Amap and Tencent. The shift is unpublished; this is its widely used fit."""

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr

_KRASOVSKY_M = 6_378_245.0
_KRASOVSKY_E2 = 0.00669342162296594323
_CHINA = np.array([[72.0, 0.8], [137.9, 55.9]])
# Each wave's half period in degrees, and its height in metres.
_SHARED_WAVES = {1 / 6: 20, 1 / 2: 20}
_EAST_WAVES = {1: 20, 3: 40, 12: 150, 30: 300}
_NORTH_WAVES = {1: 20, 3: 40, 12: 160, 30: 320}


def in_china(lon_lat: np.ndarray) -> np.ndarray:
    return np.asarray(((_CHINA[0] < lon_lat) & (lon_lat < _CHINA[1])).all(axis=1))


def check_in_china(lon_lat: np.ndarray) -> None:
    if not in_china(lon_lat).all():
        raise CrabmapError(Code.BOUNDARY_NOT_GCJ02, tr("these points are not in China, so they cannot be GCJ-02"))


def from_wgs84(lon_lat: np.ndarray) -> np.ndarray:
    """Shift rows of longitude and latitude from WGS-84 to GCJ-02."""
    x, y = (lon_lat - [105, 35]).T
    shared_m = _waves_m(x, _SHARED_WAVES)
    east_m = 300 + x + 2 * y + 0.1 * (x * x + x * y + np.sqrt(abs(x))) + shared_m + _waves_m(x, _EAST_WAVES)
    north_m = (
        -100 + 2 * x + 3 * y + 0.1 * x * y + 0.2 * (y * y + np.sqrt(abs(x))) + shared_m + _waves_m(y, _NORTH_WAVES)
    )
    lat_rad = np.radians(lon_lat[:, 1])
    w = np.sqrt(1 - _KRASOVSKY_E2 * np.sin(lat_rad) ** 2)
    radii_m = _KRASOVSKY_M * np.column_stack([np.cos(lat_rad) / w, (1 - _KRASOVSKY_E2) / w**3])
    return lon_lat + np.degrees(np.column_stack([east_m, north_m]) / radii_m)


def to_wgs84(lon_lat: np.ndarray) -> np.ndarray:
    """The reverse of `from_wgs84`, for points in China."""
    check_in_china(lon_lat)
    guess = lon_lat
    for _ in range(4):  # one round, as is usual, leaves metres
        guess = guess + lon_lat - from_wgs84(guess)
    return guess


def from_bd09(lon_lat: np.ndarray) -> np.ndarray:
    """Undo the further shift that Baidu adds to GCJ-02."""
    x, y = (lon_lat - [0.0065, 0.006]).T
    radius = np.hypot(x, y) - 2e-5 * np.sin(np.radians(3000 * y))
    angle_rad = np.arctan2(y, x) - 3e-6 * np.cos(np.radians(3000 * x))
    return np.column_stack([radius * np.cos(angle_rad), radius * np.sin(angle_rad)])


def _waves_m(degrees: np.ndarray, waves: dict[float, int] | dict[int, int]) -> np.ndarray:
    return np.sum([2 / 3 * height * np.sin(np.pi * degrees / half) for half, height in waves.items()], axis=0)

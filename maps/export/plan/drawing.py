"""What the page and the picture draw. Planned and commanded feed are laid on the water in the same way."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter

from maps.baiting.strips import fed_water_m, strip_points
from maps.export.map.drawing import RAMP, VISIBILITIES, round_up, visibilities
from maps.export.plan.report import PlanReport

TRANSIT_COLOUR, DOCK_COLOUR = "#c5108c", "#0a7d3b"
_MOST_PIXELS_ACROSS = 500
_ARROW_SIZE, _LEAST_ARROWED = 0.008, 0.12
"""As shares of the pond's longer side."""


@dataclass(frozen=True)
class PlanPanel:
    word: str
    fed_m: shapely.Geometry
    g_per_m2: np.ndarray
    """Over the pond's bounds, with north at the top."""
    feeding_m: list[np.ndarray]
    transits_m: list[np.ndarray]
    arrows_m: list[np.ndarray]
    """Each a list of lines."""


class PlanDrawing:
    """Shapes are on the pond's plane."""

    def __init__(self, report: PlanReport) -> None:
        plan = report.plan
        pond = report.plan.pond
        self.water_m = pond.water_m
        self.no_go_m = pond.plane.in_metres(pond.no_go)
        self.dock_m = plan.points_m[0]
        self._width_m = plan.settings.spread_width_m
        west_m, south_m, east_m, north_m = self.water_m.bounds
        self.size_m = max(east_m - west_m, north_m - south_m)

        legs_m = np.stack([plan.points_m[:-1], plan.points_m[1:]], axis=1)
        feeding = plan.bait_kg > 0
        lanes_m = _joined(legs_m[feeding])
        doses = self._laid(legs_m[feeding], plan.bait_kg[feeding], plan.fed_m)
        self.panels = [
            PlanPanel("planned", plan.fed_m, doses, lanes_m, _joined(legs_m[~feeding]), self._arrows(lanes_m))
        ]
        steps = visibilities(report.seen_shares)
        self.seen_m = {
            word: fed_water_m(list(legs_m[steps == word] @ [1, 1j]), self._width_m, self.water_m)
            for word in VISIBILITIES
            if word in steps and report.fed is None
        }
        """The fed water by how well the map saw its bottom. Where spreads overlap, the worse is drawn last."""
        if report.fed is not None:
            fed = [row for row in report.fed if row.kg > 0]
            lat, lon = np.reshape([(row.start_lat, row.start_lon, row.end_lat, row.end_lon) for row in fed], (-1, 2)).T
            runs_m = np.column_stack(pond.plane.east_north_m(lat, lon)).reshape(-1, 2, 2)
            fed_m = fed_water_m(list(runs_m @ [1, 1j]), self._width_m, self.water_m)
            doses = self._laid(runs_m, np.array([row.kg for row in fed]), fed_m)
            self.panels.append(
                PlanPanel("dry_run" if report.dry_run else "commanded", fed_m, doses, _joined(runs_m), [], [])
            )

    @cached_property
    def top_g_per_m2(self) -> float:
        """At least twice the mean, so that even feeding looks even."""
        doses = self.panels[0].g_per_m2[self.panels[0].g_per_m2 > 0]
        return round_up(max(2 * doses.mean(), np.quantile(doses, 0.99)), (1, 1.5, 2, 3, 4, 6, 8))

    def rgb(self, panel: PlanPanel) -> np.ndarray:
        stops = np.array([list(bytes.fromhex(colour[1:])) for colour in RAMP])
        marks = np.linspace(0, self.top_g_per_m2, len(RAMP))
        return np.stack([np.interp(panel.g_per_m2, marks, channel) for channel in stops.T], axis=2).astype(np.uint8)

    def _laid(self, legs_m: np.ndarray, kg: np.ndarray, fed_m: shapely.Geometry) -> np.ndarray:
        """Blurred over a quarter of the spread, which hides the seams between lanes and the feeder's pulses."""
        west_m, south_m, east_m, north_m = self.water_m.bounds
        pixel_m = max(self._width_m / 16, self.size_m / _MOST_PIXELS_ACROSS)
        edges_m = [
            np.linspace(low, high, round((high - low) / pixel_m) + 2)
            for low, high in ((west_m, east_m), (south_m, north_m))
        ]
        wet = shapely.contains_xy(fed_m, *np.meshgrid(*((each[1:] + each[:-1]) / 2 for each in edges_m), indexing="ij"))
        if not len(kg):
            return np.zeros(wet.T.shape)
        points_m = strip_points(list(legs_m @ [1, 1j]), self._width_m)[0]
        each = len(points_m) // len(kg)
        grams = np.histogram2d(points_m[:, 0], points_m[:, 1], edges_m, weights=(1000 * kg / each).repeat(each))[0]
        areas_m2 = wet * np.diff(edges_m[0])[0] * np.diff(edges_m[1])[0]
        grams, areas_m2 = (
            gaussian_filter(layer, max(self._width_m / 4, 1) / pixel_m) for layer in (grams * wet, areas_m2)
        )
        return np.asarray((grams / np.maximum(areas_m2, 1e-12)).T[::-1])

    def _arrows(self, lines_m: list[np.ndarray]) -> list[np.ndarray]:
        """One on each line's longest side."""
        arrows_m = []
        for places in (line_m @ [1, 1j] for line_m in lines_m):
            longest = np.abs(sides := np.diff(places)).argmax()
            if np.abs(sides).sum() > _LEAST_ARROWED * self.size_m:
                step = sides[longest] / abs(sides[longest]) * _ARROW_SIZE * self.size_m
                arrow = places[longest] + sides[longest] / 2 + step * np.array([-1 + 0.8j, 0.6, -1 - 0.8j])
                arrows_m.append(np.column_stack([arrow.real, arrow.imag]))
        return arrows_m


def _joined(legs_m: np.ndarray) -> list[np.ndarray]:
    """Legs that follow on from each other, as lines."""
    breaks = np.flatnonzero(np.hypot(*(legs_m[1:, 0] - legs_m[:-1, 1]).T) > 0.5) + 1
    lines = [shapely.LineString([legs[0, 0], *legs[:, 1]]) for legs in np.split(legs_m, breaks) if len(legs)]
    return [shapely.get_coordinates(line.simplify(0.05)) for line in lines]

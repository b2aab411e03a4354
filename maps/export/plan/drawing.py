"""What a plan's page and picture draw. Planned and commanded feed are laid on the water in the same way."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter

from maps.baiting.strips import fed_water_m, strip_points
from maps.export.palette import VISIBILITIES, ramp_rgb, ramp_top, visibilities
from maps.export.plan.report import PlanReport
from maps.export.shapes import longer_side_m
from maps.geo import LocalPlane
from maps.records import FeedRecord

TRANSIT_COLOUR = "#c5108c"
DOCK_COLOUR = "#0a7d3b"
_MOST_PIXELS_ACROSS = 500
# Both as shares of the pond's longer side.
_ARROW_SIZE = 0.008
_LEAST_ARROWED = 0.12


@dataclass(frozen=True)
class PlanPanel:
    """One drawing of the pond, with the feed that was planned or that was commanded."""

    key: str
    """The key of its caption: planned, commanded or dry_run."""
    fed_m: shapely.Geometry
    g_per_m2: np.ndarray
    """Over the pond's bounds, with north at the top."""
    feeding_m: list[np.ndarray]
    transits_m: list[np.ndarray]
    arrows_m: list[np.ndarray]
    """Each a list of lines."""


class PlanDrawing:
    """The shapes and colours that show a plan. Shapes are on the pond's plane."""

    def __init__(self, report: PlanReport) -> None:
        plan = report.plan
        pond = plan.pond
        self.water_m = pond.water_m
        self.no_go_m = pond.plane.in_metres(pond.no_go)
        self.dock_m = plan.points_m[0]
        self.size_m = longer_side_m(self.water_m)
        self._width_m = plan.settings.spread_width_m

        legs_m = np.stack([plan.points_m[:-1], plan.points_m[1:]], axis=1)
        feeding = plan.bait_kg > 0
        lanes_m = _join_legs(legs_m[feeding])
        transits_m = _join_legs(legs_m[~feeding])
        doses = self._dose_raster(legs_m[feeding], plan.bait_kg[feeding], plan.fed_m)
        self.panels = [PlanPanel("planned", plan.fed_m, doses, lanes_m, transits_m, self._arrows(lanes_m))]
        self.seen_m: dict[str, shapely.Geometry] = {}
        """The fed water by how well the map saw its bottom. Where spreads overlap, the worse is drawn last."""
        if report.fed is None:
            classes = visibilities(report.seen_shares)
            self.seen_m = {each: self._fed_m(legs_m[classes == each]) for each in VISIBILITIES if each in classes}
        else:
            self.panels.append(self._fed_panel("dry_run" if report.dry_run else "commanded", report.fed, pond.plane))

    @cached_property
    def top_g_per_m2(self) -> float:
        doses = self.panels[0].g_per_m2
        return ramp_top(doses[doses > 0])

    def rgb(self, panel: PlanPanel) -> np.ndarray:
        return ramp_rgb(panel.g_per_m2, self.top_g_per_m2).astype(np.uint8)

    def _fed_m(self, legs_m: np.ndarray) -> shapely.Geometry:
        return fed_water_m(list(legs_m @ [1, 1j]), self._width_m, self.water_m)

    def _fed_panel(self, key: str, records: list[FeedRecord], plane: LocalPlane) -> PlanPanel:
        fed = [row for row in records if row.kg > 0]
        lat, lon = np.reshape([(row.start_lat, row.start_lon, row.end_lat, row.end_lon) for row in fed], (-1, 2)).T
        runs_m = np.column_stack(plane.east_north_m(lat, lon)).reshape(-1, 2, 2)
        fed_m = self._fed_m(runs_m)
        doses = self._dose_raster(runs_m, np.array([row.kg for row in fed]), fed_m)
        return PlanPanel(key, fed_m, doses, _join_legs(runs_m), [], [])

    def _dose_raster(self, legs_m: np.ndarray, kg: np.ndarray, fed_m: shapely.Geometry) -> np.ndarray:
        """Grams per m2, blurred over a quarter of the spread to hide the lanes' seams and the feeder's pulses."""
        west_m, south_m, east_m, north_m = self.water_m.bounds
        pixel_m = max(self._width_m / 16, self.size_m / _MOST_PIXELS_ACROSS)
        edges_m = [
            np.linspace(low, high, round((high - low) / pixel_m) + 2)
            for low, high in ((west_m, east_m), (south_m, north_m))
        ]
        middles_m = [(each[1:] + each[:-1]) / 2 for each in edges_m]
        wet = shapely.contains_xy(fed_m, *np.meshgrid(*middles_m, indexing="ij"))
        if not len(kg):
            return np.zeros(wet.T.shape)
        points_m, _ = strip_points(list(legs_m @ [1, 1j]), self._width_m)
        per_leg = len(points_m) // len(kg)
        points_g = (1000 * kg / per_leg).repeat(per_leg)
        grams = np.histogram2d(points_m[:, 0], points_m[:, 1], edges_m, weights=points_g)[0]
        areas_m2 = wet * np.diff(edges_m[0])[0] * np.diff(edges_m[1])[0]
        blur_px = max(self._width_m / 4, 1) / pixel_m
        grams = gaussian_filter(grams * wet, blur_px)
        areas_m2 = gaussian_filter(areas_m2, blur_px)
        return np.asarray((grams / np.maximum(areas_m2, 1e-12)).T[::-1])

    def _arrows(self, lines_m: list[np.ndarray]) -> list[np.ndarray]:
        """An arrowhead on each long line's longest side."""
        arrows_m = []
        for places in (line_m @ [1, 1j] for line_m in lines_m):
            sides = np.diff(places)
            longest = np.abs(sides).argmax()
            if np.abs(sides).sum() > _LEAST_ARROWED * self.size_m:
                step = sides[longest] / abs(sides[longest]) * _ARROW_SIZE * self.size_m
                arrow = places[longest] + sides[longest] / 2 + step * np.array([-1 + 0.8j, 0.6, -1 - 0.8j])
                arrows_m.append(np.column_stack([arrow.real, arrow.imag]))
        return arrows_m


@lru_cache(maxsize=1)
def drawing_of(report: PlanReport) -> PlanDrawing:
    """The latest is kept, as a page and two pictures are often written in a row."""
    return PlanDrawing(report)


def _join_legs(legs_m: np.ndarray) -> list[np.ndarray]:
    """Legs that follow on from each other, as lines."""
    breaks = np.flatnonzero(np.hypot(*(legs_m[1:, 0] - legs_m[:-1, 1]).T) > 0.5) + 1
    lines = [shapely.LineString([legs[0, 0], *legs[:, 1]]) for legs in np.split(legs_m, breaks) if len(legs)]
    return [shapely.get_coordinates(line.simplify(0.05)) for line in lines]

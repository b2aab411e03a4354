"""Write a sheet with real frames on the left and right, and simulated ones between them."""

import argparse
from pathlib import Path

import cv2

from edge.enhance.files import sheet
from edge.media.images import IMAGE_SUFFIXES, find_files, read_image, write_image
from pondsim.camera import Camera
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.world import PondSettings

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("left", type=Path, help="a folder of real frames")
parser.add_argument("right", type=Path, help="another")
parser.add_argument("--out", type=Path, default=Path("out/compare.png"))
parser.add_argument("--rows", type=int, default=4)
options = parser.parse_args()

left = find_files(options.left, IMAGE_SUFFIXES)
right = find_files(options.right, IMAGE_SUFFIXES)
panels = {}
for row in range(options.rows):
    a, b = (paths[len(paths) * (2 * row + 1) // (2 * options.rows)] for paths in (left, right))
    trip = Trip(Scenario(row, PondSettings(crabs_per_m2=3, clustered_share=0)))
    panels[f"real: {a.name}"] = read_image(a)
    panels[f"simulated: seed {row}"] = Renderer(trip).frame(Camera(), 5.0)
    panels[f"real: {b.name} "] = read_image(b)
write_image(options.out, sheet({name: cv2.resize(picture, (640, 360)) for name, picture in panels.items()}))
print(f"Wrote {options.out}")

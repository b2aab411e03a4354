"""Pictures fitted and enhanced exactly as the boat does it, kept on disk from their first use."""

import hashlib
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from edge.enhance import Enhancement
from edge.media.images import encode, read_image
from edge.media.letterbox import fit
from pondsim.water import Water, photograph
from trainer.data.physical_water import in_random_water


@dataclass(frozen=True)
class PreparedCache:
    """A folder of pictures that have been fitted and enhanced for one network."""

    enhancement: Enhancement
    size_px: tuple[int, int]
    cache: Path
    jerlov: bool = False
    """Whether every second other water is one of Jerlov's, in place of the simulator's."""

    def file(self, path: Path, water: int = 0) -> Path:
        """Return the path at which `picture` keeps its result."""
        stat = path.stat()
        jerlov = self._is_jerlov(water)
        source = str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns  # a copy can keep the first time
        key = repr((self.enhancement, self.size_px, source, water, jerlov))
        return self.cache / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.jpg"

    def picture(self, path: Path, water: int = 0) -> np.ndarray:
        """Return a picture fitted and enhanced.

        Water 0 is the picture's own. Each other number adds one random water and lamp before enhancement.
        """
        kept = self.file(path, water)
        # A file that a power cut left short does not decode, and is made again.
        if kept.exists() and (picture := cv2.imread(str(kept))) is not None:
            return picture
        fitted = fit(read_image(path), self.size_px)
        if water:
            rng = np.random.default_rng([water, int(fitted.sum())])
            fitted = in_random_water(fitted, rng) if self._is_jerlov(water) else in_other_water(fitted, rng)
        content = encode(self.enhancement.build()(fitted), ".jpg")
        self.cache.mkdir(parents=True, exist_ok=True)
        scratch = kept.with_suffix(f".{uuid.uuid4().hex}")  # several machines may share the cache
        scratch.write_bytes(content)
        scratch.replace(kept)
        return np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR))

    def _is_jerlov(self, water: int) -> bool:
        return self.jerlov and water % 2 == 1


def as_reflectance(bgr: np.ndarray) -> np.ndarray:
    """Convert a picture to linear light, as bright on average as mud."""
    reflectance = cv2.pow(bgr.astype(np.float32) / 255, 2.2)
    reflectance *= 0.2 / max(float(reflectance.mean()), 1e-3)
    return reflectance


def in_other_water(bgr: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The picture as the bottom of a simulated pond. The water is shallow, since the picture has its own too."""
    water = replace(Water.random(rng), contrast=rng.uniform(0.9, 1.3), ambient=rng.uniform(0.1, 0.8))
    return photograph(as_reflectance(bgr), np.full((18, 32), rng.uniform(0.1, 0.9)), water, np.zeros(2), rng)

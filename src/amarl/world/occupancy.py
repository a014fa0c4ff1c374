"""Reads the image of a ROS occupancy map: which pixels are free, and where they lie."""

import codecs
import io
import math
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from amarl.arrays import Bools, Floats, Ints
from amarl.errors import InputError, LimitError
from amarl.world.map_yaml import MapYaml

MAX_PIXELS = 36_000_000
MAX_FREE_PIXELS = 4_000_000
UNKNOWN_GREY = 205
"""What mappers write for space that they never saw. The common `free_thresh: 0.25` would make it free."""

_FORMATS = ("PPM", "PNG", "BMP", "JPEG", "TIFF")
_SHRINK = "Crop the map, or save it at a coarser resolution."


@dataclass(frozen=True, eq=False)
class Occupancy:
    """In pixel coordinates, the pixel `free[v, u]` is the square from (u, v) to (u + 1, v + 1). Row 0 is the lowest."""

    free: Bools
    resolution: float
    origin: tuple[float, float, float]

    @cached_property
    def _axes(self) -> Floats:
        cosine, sine = math.cos(self.origin[2]), math.sin(self.origin[2])
        return np.array([[cosine, sine], [-sine, cosine]])

    def metres(self, pixels: Floats) -> Floats:
        return np.asarray(pixels @ self._axes * self.resolution + self.origin[:2])

    def pixels(self, metres: Floats) -> Floats:
        return np.asarray((metres - self.origin[:2]) @ self._axes.T / self.resolution)


def read_occupancy(description: MapYaml, image: bytes) -> Occupancy:
    grey, opaque = _shades(image)
    free = (_is_free(np.arange(256.0), description)[grey] & opaque)[::-1]
    if not (count := np.count_nonzero(free)):
        raise InputError("No pixel is free. Check the fields mode, negate and free_thresh against the image.")
    if count > MAX_FREE_PIXELS:
        raise LimitError(f"It has {count:,} free pixels, and the limit is {MAX_FREE_PIXELS:,}. {_SHRINK}")
    return Occupancy(free, description.resolution, description.origin)


def _is_free(grey: Floats, description: MapYaml) -> Bools:
    """Whether Nav2 gives each shade the occupancy 0. Partly occupied is not free."""
    if description.mode == "raw":
        return np.asarray(grey == 0)
    occupancy = (grey if description.negate else 255 - grey) / 255
    is_low = (occupancy <= description.free_thresh) & (occupancy < description.occupied_thresh)
    return np.asarray(is_low & (grey != UNKNOWN_GREY))


def _shades(content: bytes) -> tuple[Ints, Bools]:
    """Each pixel's grey, which is the mean of its colours, and whether it is opaque."""
    image = _load(content)
    if image.mode.startswith("I"):  # 16 bits, which Pillow's conversions would clip and not scale
        return np.rint(np.asarray(image).clip(0, 65535) / np.float32(257)).astype(np.uint8), np.array(True)
    channels = np.asarray(image.convert("RGBA"))
    return ((channels[..., :3].sum(axis=2, dtype=np.uint16) + 1) // 3).astype(np.uint8), channels[..., 3] == 255


def _load(content: bytes) -> Image.Image:
    too_large = LimitError(f"It has more pixels than the limit of {MAX_PIXELS:,}. {_SHRINK}")
    content = content.removeprefix(codecs.BOM_UTF8).lstrip()  # a P2 image is text, which an editor may have saved
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height <= MAX_PIXELS:
            image.load()
            return image
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        raise InputError("It is no image, or is damaged or cut short. Save it again as PGM or PNG.") from None
    raise too_large

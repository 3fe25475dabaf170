"""Key images: axial, in the lung window, seen from the feet as radiologists view them."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw, ImageFont

from nodulecad.ct import Scan
from nodulecad.ct.geometry import axes_of
from nodulecad.ct.hounsfield import AIR_HU
from nodulecad.export.wording import label_of, place_of
from nodulecad.guidelines import size_of
from nodulecad.lungs.morphology import dilated
from nodulecad.mask import Mask, Point
from nodulecad.measure.size import slice_through
from nodulecad.reading import Measurements, Nodule, NoduleType

PIXELS = 420
WINDOW, LEVEL = 1500, -600
_OUTLINE, _SOLID, _CALIPERS = (255, 191, 26), (255, 99, 71), (0, 200, 255)
_MARGIN = 10


class KeyImages(NamedTuple):
    overview: Image.Image
    close_up: Image.Image

    def save(self, path: Path) -> None:
        """Side by side."""
        picture = Image.new("RGB", (2 * PIXELS + 4, PIXELS))
        picture.paste(self.overview)
        picture.paste(self.close_up, (PIXELS + 4, 0))
        picture.save(path, compress_level=1)


@dataclass(frozen=True)
class _View:
    """A square of the patient: its middle, its width, and the directions of its rows and columns."""

    center: np.ndarray
    field_mm: float
    axes: np.ndarray  # rows: to the picture's right, down it, and its normal

    @classmethod
    def through(cls, measured: Measurements, field_mm: float) -> Self:
        """In the plane of the calipers, which leans a little where the slices do."""
        long, short = np.array(measured.long_axis_lps), np.array(measured.short_axis_lps)
        normal = np.cross(long[1] - long[0], short[1] - short[0])
        normal = normal / np.linalg.norm(normal) * np.sign(normal[2]) if normal[2] else np.array([0.0, 0.0, 1.0])
        x, _, z = normal.tolist()
        right = np.array([z, 0, -x]) / math.hypot(z, x)
        return cls(long.mean(axis=0), field_mm, np.array([right, np.cross(normal, right), normal]))

    def sample(self, image: sitk.Image, interpolator: int, outside: int) -> np.ndarray:
        step = self.field_mm / PIXELS
        origin = self.center - (PIXELS - 1) / 2 * step * (self.axes[0] + self.axes[1])
        grid = origin.tolist(), [step] * 3, self.axes.T.ravel().tolist()
        plane = sitk.Resample(image, (PIXELS, PIXELS, 1), sitk.Transform(), interpolator, *grid, outside)
        return sitk.GetArrayFromImage(plane)[0]

    def pixel(self, point_lps: Point | np.ndarray) -> np.ndarray:
        return self.axes[:2] @ (point_lps - self.center) * PIXELS / self.field_mm + (PIXELS - 1) / 2


def field_for(*nodules: Nodule) -> float:
    """A width in mm that shows each with some lung around it. Two dates share one, so that growth can be seen."""
    return max(50.0, 2 * max(nodule.measurements.long_axis_mm for nodule in nodules))


def key_images(scan: Scan, nodule: Nodule) -> KeyImages:
    return KeyImages(overview(scan, nodule), close_up(scan, nodule, field_for(nodule), label_of(nodule)))


def overview(scan: Scan, nodule: Nodule) -> Image.Image:
    """The measured slice, with a ring that leaves the nodule uncovered."""
    image, near = scan.image, _View.through(nodule.measurements, 1)
    middle = np.array(image.TransformContinuousIndexToPhysicalPoint([(count - 1) / 2 for count in image.GetSize()]))
    center = near.center + near.axes[:2] @ (middle - near.center) @ near.axes[:2]
    view = _View(center, float((np.abs(near.axes[:2] @ axes_of(image)) @ image.GetSize()).max()), near.axes)
    picture = Image.fromarray(_windowed(scan, view))
    radius = (nodule.measurements.long_axis_mm / 2 + 6) * PIXELS / view.field_mm
    ImageDraw.Draw(picture).circle(view.pixel(near.center).tolist(), radius, outline=_OUTLINE, width=2)
    return _captioned(picture, view, scan, place_of(nodule).capitalize(), f"W {WINDOW} L {LEVEL}")


def close_up(scan: Scan, nodule: Nodule, field_mm: float, title: str) -> Image.Image:
    """With the outline, both axes, and a part-solid nodule's solid part."""
    measured = nodule.measurements
    view = _View.through(measured, field_mm)
    pixels = _windowed(scan, view)
    if nodule.solid_part and nodule.type == NoduleType.PART_SOLID:
        pixels[_edge(nodule.solid_part.outline, view)] = _SOLID
    if not measured.by_calipers:
        pixels[_edge(measured.outline, view)] = _OUTLINE
    picture = Image.fromarray(pixels)
    for ends in measured.long_axis_lps, measured.short_axis_lps:
        _draw_caliper(ImageDraw.Draw(picture), *map(view.pixel, ends))
    size = size_of(measured)
    return _captioned(
        picture, view, scan, f"{title}\n{place_of(nodule).capitalize()}", f"{size.long} x {size.short} mm"
    )


def same_place(scan: Scan, point_lps: np.ndarray, field_mm: float, title: str) -> Image.Image:
    """Where a nodule of the other date would lie on this scan."""
    view = _View(point_lps, field_mm, np.eye(3))
    picture = Image.fromarray(_windowed(scan, view))
    ImageDraw.Draw(picture).circle(view.pixel(point_lps).tolist(), PIXELS * 0.3, outline=_OUTLINE)
    index, number = slice_through(point_lps, scan)
    place = f"Slice index {index}" if number is None else f"Image {number}"
    return _captioned(picture, view, scan, f"{title}\n{place}", "Same place, by registration")


def _windowed(scan: Scan, view: _View) -> np.ndarray:
    hu = view.sample(scan.image, sitk.sitkLinear, AIR_HU).astype(np.float32)
    grey = np.clip(((hu - LEVEL) / WINDOW + 0.5) * 255, 0, 255).astype(np.uint8)
    return np.dstack([grey] * 3)


def _edge(outline: Mask, view: _View) -> np.ndarray:
    """The two rows of pixels just outside the outline's voxels."""
    inside = view.sample(outline.image(), sitk.sitkNearestNeighbor, 0) != 0
    return dilated(dilated(inside, [(2, 0)]), [(0, 2)]) & ~inside


def _draw_caliper(draw: ImageDraw.ImageDraw, start: np.ndarray, end: np.ndarray) -> None:
    along = (end - start) / (np.linalg.norm(end - start) or 1)
    tick = 4 * np.array([-along[1], along[0]])
    for line in (start, end), (start - tick, start + tick), (end - tick, end + tick):
        draw.line(np.ravel(line).tolist(), fill=_CALIPERS)


def _captioned(picture: Image.Image, view: _View, scan: Scan, top_left: str, bottom_right: str) -> Image.Image:
    draw, near, middle, far = ImageDraw.Draw(picture), _MARGIN, PIXELS // 2, PIXELS - _MARGIN
    scale_mm = 10 if view.field_mm < 150 else 50
    length = scale_mm * PIXELS / view.field_mm
    draw.rectangle((near - 1, far - 4, near + length + 1, far), fill="white", outline="black")
    texts = [
        ((near, near), "la", top_left),
        ((far, near), "ra", "SYNTHETIC" if scan.info.synthetic else ""),
        ((near, middle), "lm", "R"),
        ((far, middle), "rm", "L"),
        ((near, far - 8), "ld", f"{scale_mm} mm"),
        ((far, far), "rd", bottom_right),
    ]
    for position, anchor, text in texts:
        stamp, corner = _lettered(position, anchor, text)
        picture.paste(stamp, corner, stamp)
    return picture


@lru_cache(64)
def _lettered(position: tuple[int, int], anchor: str, text: str) -> tuple[Image.Image, tuple[int, int]]:
    """A caption on glass, and its corner. Most are alike on all pictures, and outlined letters are slow to draw."""
    glass = Image.new("LA", (PIXELS, PIXELS))
    ImageDraw.Draw(glass).text(position, text, "white", _font(), anchor, stroke_width=2, stroke_fill="black")
    box = glass.getbbox() or (0, 0, 0, 0)
    return glass.crop(box).convert("RGBA"), box[:2]


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(17)

"""Draws the icons of the extension and its modules."""

from pathlib import Path

import numpy as np
from cmake_lists import MODULE_FOLDER, NAME, ROOT
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyBboxPatch, Polygon
from scipy.interpolate import CubicSpline

BACKGROUND, LUNG, NODULE, RING = "#16324a", "#a9d3ec", "#16324a", "#ff9f1c"
LUNG_OUTLINE = [(14, 36), (27, 29), (39, 4), (42, -27), (35, -35), (20, -29), (10, -21), (9, 3), (8, 25), (14, 36)]


def lungs() -> Axes:
    axes = Figure(figsize=(1, 1)).add_axes((0, 0, 1, 1), xlim=(-50, 50), ylim=(-50, 50))
    axes.set_axis_off()
    axes.add_patch(FancyBboxPatch((-36, -36), 72, 72, "round,pad=14", facecolor=BACKGROUND, linewidth=0))
    outline = CubicSpline(np.linspace(0, 1, len(LUNG_OUTLINE)), LUNG_OUTLINE, bc_type="periodic")(np.linspace(0, 1, 99))
    for side in (-1, 1):
        axes.add_patch(Polygon(outline * (side, 1), facecolor=LUNG))
        axes.plot([0, 0, 12 * side], [42, 18, 6], color=LUNG, linewidth=3.5, solid_capstyle="round")
    return axes


def mark(axes: Axes, x: float, y: float, radius: float) -> None:
    axes.add_patch(Circle((x, y), radius, facecolor=NODULE, zorder=3))
    axes.add_patch(Circle((x, y), radius + 8, fill=False, edgecolor=RING, linewidth=3.5, zorder=3))


def save(axes: Axes, path: Path) -> None:
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(path, dpi=128, transparent=True, metadata={"Software": None})


if __name__ == "__main__":
    detection, follow_up, batch = lungs(), lungs(), lungs()
    mark(detection, 25, -7, 7)
    mark(follow_up, -26, -7, 3.5)
    mark(follow_up, 25, -7, 8)
    follow_up.arrow(-12, -7, 19, 0, width=4, head_length=9, length_includes_head=True, color=RING, lw=0, zorder=4)
    batch.add_patch(FancyBboxPatch((4, -38), 34, 34, "round,pad=8", facecolor=BACKGROUND, linewidth=0, zorder=3))
    for y, length in ((-7, 34), (-21, 25), (-35, 16)):
        batch.plot([4, 4 + length], [y, y], color=RING, linewidth=6, solid_capstyle="round", zorder=4)
    save(batch, MODULE_FOLDER / "Resources" / "Icons" / "NoduleBatch.png")
    save(detection, ROOT / "Resources" / f"{NAME}.png")
    save(detection, MODULE_FOLDER / "Resources" / "Icons" / f"{NAME}.png")
    save(follow_up, MODULE_FOLDER / "Resources" / "Icons" / "NoduleFollowUp.png")

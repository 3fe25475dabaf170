"""What an outline measures, and where it lies. All in patient millimetres, whatever the scan's axis order."""

from nodulecad.measure.calipers import by_calipers
from nodulecad.measure.lobes import lobe_from_labels, lobes_named
from nodulecad.measure.site import locate
from nodulecad.measure.size import measure
from nodulecad.measure.solid import solid_part

__all__ = ["by_calipers", "lobe_from_labels", "lobes_named", "locate", "measure", "solid_part"]

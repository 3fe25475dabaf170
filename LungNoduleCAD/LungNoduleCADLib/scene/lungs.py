"""The lungs: hidden in the slices, translucent in 3D.

They have a segmentation of their own. Saving packs a segmentation's segments into shared layers, which would
resample a nodule onto the lungs' coarse grid.
"""

from LungNoduleCADLib.scene import style
from LungNoduleCADLib.scene.frame import Node
from LungNoduleCADLib.scene.labelmaps import Voxels
from LungNoduleCADLib.scene.segments import add_segment, new_segmentation
from nodulecad.mask import Mask
from nodulecad.reading import LEFT_LUNG, RIGHT_LUNG


def add_lungs(lungs: Mask) -> Node:
    node = new_segmentation("Lungs", lungs)
    labels = lungs.array()
    for label, name in ((RIGHT_LUNG, "Right lung"), (LEFT_LUNG, "Left lung")):
        if voxels := Voxels.of(labels == label, (0, 0, 0)):
            add_segment(node, name, name, style.LUNG, voxels.labelmap(lungs))
    display = node.GetDisplayNode()
    display.SetVisibility2D(False)
    display.SetOpacity3D(0.15)
    return node

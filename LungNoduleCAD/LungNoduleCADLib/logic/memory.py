"""Gives back a closed scan's memory at once.

Cases and jobs refer to their volumes from cycles. Python's collector counts objects, not bytes, so by itself it lets
scans pile up, and then freezes Slicer while it frees them all.
"""

import gc

import vtk

import slicer
from LungNoduleCADLib.scene.frame import Node
from LungNoduleCADLib.timers import one_shot

_AFTER_MS = 50  # the panels let go of a case in the next turns of the event loop


def free_removed_volumes() -> None:
    """From now on. Call it once."""
    gc.collect()
    gc.freeze()  # or each collection would go through the libraries' lasting objects, for 70 ms
    timer = one_shot(_collect)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def on_removed(scene: object, event: str, node: Node) -> None:
        if node.IsA("vtkMRMLVolumeNode"):
            timer.start(_AFTER_MS)

    slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeRemovedEvent, on_removed)


def _collect() -> None:
    gc.collect()

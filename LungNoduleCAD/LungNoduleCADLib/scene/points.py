"""A locked markups point for each nodule."""

import json

import slicer
from LungNoduleCADLib.scene import style
from LungNoduleCADLib.scene.frame import Node, ras_of
from nodulecad.reading import Nodule, Reading, State

_NUMBERS = "LungNoduleCAD.Numbers"  # control point ID -> nodule number; labels will not do, since users can edit them


def add_points_node(name: str) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", slicer.mrmlScene.GenerateUniqueName(name))
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    # Slicer fills its circles, which would hide the nodule. A vertex is one pixel, and its size moves the label aside.
    display.SetGlyphTypeFromString("Vertex2D")
    display.SetUseGlyphScale(False)
    display.SetGlyphSize(20)
    display.SetColor(*style.STATE_COLORS[State.UNREVIEWED])
    display.SetSelectedColor(*style.STATE_COLORS[State.ACCEPTED])
    return node


class Points:
    def __init__(self, node: Node) -> None:
        self.node = node
        self._numbers: dict[str, int] = json.loads(node.GetAttribute(_NUMBERS) or "{}")

    @property
    def holds_users_own(self) -> bool:
        return self.node.GetNumberOfControlPoints() > len(self._indices())

    def draw(self, reading: Reading) -> None:
        wanted = {nodule.number: nodule for nodule in reading.reported}
        indices = self._indices()
        with slicer.util.NodeModify(self.node):
            for number, index in sorted(indices.items(), key=lambda item: -item[1]):
                if number not in wanted:
                    self.node.RemoveNthControlPoint(index)
            kept = wanted.keys() & indices
            self._numbers = {key: number for key, number in self._numbers.items() if number in kept}
            indices = self._indices()
            for number, nodule in wanted.items():
                self._update(indices[number] if number in indices else self._add(nodule), nodule)
            self.node.SetAttribute(_NUMBERS, json.dumps(self._numbers))

    def take_deleted(self) -> set[int]:
        """The numbers of the nodules whose points were deleted since the last look."""
        present = self._indices()
        gone = set(self._numbers.values()) - present.keys()
        self._numbers = {key: number for key, number in self._numbers.items() if number in present}
        return gone

    def _indices(self) -> dict[int, int]:
        keys = map(self.node.GetNthControlPointID, range(self.node.GetNumberOfControlPoints()))
        return {self._numbers[key]: index for index, key in enumerate(keys) if key in self._numbers}

    def _add(self, nodule: Nodule) -> int:
        index = self.node.AddControlPoint(ras_of(nodule.center_lps), str(nodule.number))
        self.node.SetNthControlPointLocked(index, True)
        self._numbers[self.node.GetNthControlPointID(index)] = nodule.number
        return index

    def _update(self, index: int, nodule: Nodule) -> None:
        position = ras_of(nodule.center_lps)
        if list(self.node.GetNthControlPointPosition(index)) != position:
            self.node.SetNthControlPointPosition(index, *position)
        if self.node.GetNthControlPointSelected(index) != (accepted := nodule.state == State.ACCEPTED):
            self.node.SetNthControlPointSelected(index, accepted)

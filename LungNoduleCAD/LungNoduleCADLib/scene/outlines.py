"""A segment for each nodule, and what the reader has done to the segments."""

import re
import zlib
from dataclasses import dataclass
from functools import partial

import SimpleITK as sitk
import vtk

import slicer
from LungNoduleCADLib.scene import style
from LungNoduleCADLib.scene.backlog import backlog
from LungNoduleCADLib.scene.frame import Node
from LungNoduleCADLib.scene.labelmaps import BINARY, Voxels, voxels_by_label
from LungNoduleCADLib.scene.segments import add_segment, new_segmentation
from nodulecad.mask import Mask
from nodulecad.reading import Reading, ScanInfo

_SOURCE_TAG = "LungNoduleCAD.Outline"  # which of the reading's outlines the segment began as
_PREFIX, _SOLID = "Nodule_", "_solid"
_OURS = re.compile(rf"{_PREFIX}\d+({_SOLID})?")  # a user's copy of a segment has its tag, but another ID
_NEW_AT_ONCE = 12

type _Look = tuple[str, tuple[float, ...], Mask]  # name, colour and outline


@dataclass(frozen=True)
class Edit:
    number: int
    solid_part: bool
    outline: sitk.Image | None  # None: rubbed out


def segment_id(number: int) -> str:
    return f"{_PREFIX}{number}"


def add_outlines_node(scan: ScanInfo, volume: Node | None) -> Node:
    node = new_segmentation("Nodule outlines", scan)
    node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), volume.GetID() if volume else None)
    node.GetDisplayNode().SetVisibility2DFill(False)
    return node


class Outlines:
    def __init__(self, node: Node, scan: ScanInfo) -> None:
        self.node, self._scan = node, scan
        self._segmentation = node.GetSegmentation()
        self._known: dict[str, Voxels] = {}  # what each segment held when it was last drawn or read
        self._layer_times: dict[str, int] = {}
        self._late: dict[str, _Look] = {}  # new segments that wait in the backlog

    @property
    def holds_users_own(self) -> bool:
        return not all(map(self._is_ours, self._segmentation.GetSegmentIDs()))

    def draw(self, reading: Reading) -> None:
        """Leaves alone a segment whose outline has not changed in the reading: the reader may be painting it."""
        wanted = _looks(reading)
        new = [key for key in wanted if not self._segmentation.GetSegment(key) and key not in self._late]
        for key in new[_NEW_AT_ONCE:]:
            backlog().add(self.node, partial(self._draw_late, key))
        self._late = {key: wanted[key] for key in (*self._late, *new[_NEW_AT_ONCE:]) if key in wanted}
        with slicer.util.NodeModify(self.node):  # the views go through all the segments at each event
            for key in self._segmentation.GetSegmentIDs():
                if key not in wanted and self._is_ours(key):
                    self._segmentation.RemoveSegment(key)
            self._known = {key: voxels for key, voxels in self._known.items() if key in wanted}
            for key, look in wanted.items():
                if key not in self._late:
                    self._draw_one(key, *look)

    def take_deleted(self) -> set[int]:
        """The numbers of the nodules whose segments were deleted since the last look."""
        gone = [key for key in self._known if not self._segmentation.GetSegment(key)]
        for key in gone:
            del self._known[key]
        return {_number(key) for key in gone if not key.endswith(_SOLID)}

    def take_edits(self) -> list[Edit]:
        """The segments whose voxels were changed since the last look."""
        edits = []
        layers: dict[int, dict[int, Voxels]] = {}
        for key, known in self._known.items():
            segment = self._segmentation.GetSegment(key)
            layer = segment.GetRepresentation(BINARY) if segment else None
            if layer is None or self._layer_times.get(key) == (time := layer.GetMTime()):
                continue
            self._layer_times[key] = time
            if time not in layers:  # no two objects have the same time
                layers[time] = voxels_by_label(layer, self._scan)
            now = self._known[key] = layers[time].get(segment.GetLabelValue(), Voxels())
            if now != known:
                edits.append(Edit(_number(key), key.endswith(_SOLID), now.image(self._scan) if now else None))
        return edits

    def forget_edit(self, edit: Edit) -> None:
        """Has the next `draw` put back the reading's outline."""
        self._known[segment_id(edit.number) + _SOLID * edit.solid_part] = Voxels()

    def _draw_late(self, key: str) -> None:
        if look := self._late.pop(key, None):
            self._draw_one(key, *look)

    def _draw_one(self, key: str, name: str, color: tuple[float, ...], outline: Mask) -> None:
        source = f"{zlib.crc32(f'{outline.origin} {outline.size} {outline.voxels}'.encode()):08x}"
        segment = self._segmentation.GetSegment(key)
        if segment is None or self._source(key) != source or not self._known.get(key):
            voxels = Voxels.of_mask(outline, self._scan)
            from_saved_scene = key not in self._known and self._source(key) == source
            if segment is None or not (from_saved_scene or self._known.get(key) == voxels):
                if segment:
                    self._segmentation.RemoveSegment(key)
                labelmap = voxels.labelmap(self._scan)
                segment = add_segment(self.node, key, name, color, labelmap)
                self._layer_times[key] = labelmap.GetMTime()
            self._known[key] = voxels
            segment.SetTag(_SOURCE_TAG, source)
        segment.SetColor(*color)

    def _is_ours(self, key: str) -> bool:
        return bool(_OURS.fullmatch(key) and self._source(key))

    def _source(self, key: str) -> str:
        value, segment = vtk.reference(""), self._segmentation.GetSegment(key)
        return str(value.get()) if segment and segment.GetTag(_SOURCE_TAG, value) else ""


def _looks(reading: Reading) -> dict[str, _Look]:
    looks: dict[str, _Look] = {}
    for nodule in reading.reported:
        key, name = segment_id(nodule.number), f"Nodule {nodule.number}"
        looks[key] = name, style.STATE_COLORS[nodule.state], nodule.measurements.outline
        if nodule.solid_part:
            looks[key + _SOLID] = f"{name}, solid part", style.SOLID_PART, nodule.solid_part.outline
    return looks


def _number(key: str) -> int:
    return int(key.removeprefix(_PREFIX).removesuffix(_SOLID))

"""The node that holds a reading, so that it is saved with the scene."""

import json
from dataclasses import replace
from typing import Self

import numpy as np

import slicer
from LungNoduleCADLib.scene.frame import Frame, Node, same_places
from nodulecad import store
from nodulecad.errors import InputError
from nodulecad.plain import from_plain, to_plain
from nodulecad.reading import Nodule, Reading

_CLASS, _MARK = "vtkMRMLScriptedModuleNode", "LungNoduleCAD.Reading"


def record_nodes() -> list[Node]:
    """Oldest first."""
    return [node for node in slicer.util.getNodesByClass(_CLASS) if node.GetAttribute(_MARK)]


def _json(part: Reading | Nodule) -> str:
    if isinstance(part, Reading):
        return store.to_json(part)
    from_plain(Nodule, plain := to_plain(part))  # what will not load must never replace what does
    return json.dumps(plain)


class Record:
    def __init__(self, node: Node) -> None:
        self.node = node
        self._written: dict[str, Reading | Nodule] = {}

    @classmethod
    def add(cls, frame: Frame, reading: Reading) -> Self:
        record = cls(slicer.vtkMRMLScriptedModuleNode())
        record.write(reading)
        record.node.SetName(slicer.mrmlScene.GenerateUniqueName("Nodule reading"))
        record.node.SetAttribute(_MARK, "1")
        record.node.SetParameter("hardened", json.dumps(frame.hardened))
        record.node.SetParameter("landmarks", json.dumps(frame.landmarks().round(4).tolist()))
        slicer.mrmlScene.AddNode(record.node)
        record.link("volume", frame.volume)
        return record

    def read(self) -> Reading:
        name, rest = "The reading in this scene", self.node.GetParameter("reading")
        store.from_json(rest, name)  # so that a newer format is named before anything is assumed of it
        try:
            keys = json.loads(self.node.GetParameter("findings"))
            findings = [json.loads(self.node.GetParameter(key)) for key in keys]
        except (ValueError, TypeError) as error:
            raise InputError(f"{name} is damaged: {error}. Open an earlier copy of the scene.") from error
        return store.from_json(json.dumps(json.loads(rest) | {"findings": findings}), name)

    def write(self, reading: Reading) -> None:
        """Each finding is a parameter of its own, so that a decision costs the same among 200 marks as among 2."""
        findings = {f"finding{nodule.number}": nodule for nodule in reading.findings}
        if len(findings) < len(reading.findings):
            store.to_json(reading)  # refuses it, with the reason
        parts: dict[str, Reading | Nodule] = {"reading": replace(reading, findings=()), **findings}
        texts = {key: _json(part) for key, part in parts.items() if self._written.get(key) != part}
        with slicer.util.NodeModify(self.node):
            for key in set(json.loads(self.node.GetParameter("findings") or "[]")) - findings.keys():
                self.node.UnsetParameter(key)
            for key, text in (texts | {"findings": json.dumps(list(findings))}).items():
                self.node.SetParameter(key, text)
        self._written = parts

    def note(self, name: str) -> str:
        """What belongs to the reading's life in this scene, not to the reading. Empty if never set."""
        return self.node.GetParameter(name)

    def set_note(self, name: str, text: str) -> None:
        self.node.SetParameter(name, text)

    def linked(self, role: str) -> Node | None:
        return self.node.GetNodeReference(role)

    def link(self, role: str, node: Node) -> Node:
        self.node.SetNodeReferenceID(role, node.GetID())
        return node

    @property
    def frame(self) -> Frame:
        return Frame(self.linked("volume"), json.loads(self.node.GetParameter("hardened")))

    def fits_volume(self) -> bool:
        """False once the volume has been deleted, hardened, cropped or resampled."""
        volume = self.linked("volume")
        if volume is None or volume.GetImageData() is None:
            return False
        return same_places(np.array(json.loads(self.node.GetParameter("landmarks"))), self.frame.landmarks())

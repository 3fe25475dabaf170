"""A binary DICOM Segmentation on the CT's own pixels, with a segment for each nodule."""

from collections.abc import Sequence

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes

from nodulecad import __version__
from nodulecad.export.dicom.source import PRODUCT, Source, new_instance
from nodulecad.export.layers import Placed, place_outlines
from nodulecad.export.wording import label_of, name_of
from nodulecad.reading import Nodule, Origin, Reading
from nodulecad.settings import RESEARCH_NOTICE


def segmentation(reading: Reading, nodules: Sequence[Nodule], source: Source) -> hd.seg.Segmentation:
    """Segments are numbered from 1 in the order given."""
    placed = place_outlines(nodules, source.scan.image)
    seg = hd.seg.Segmentation(
        source_images=source.headers,
        pixel_array=_frames_wanted(placed, source),
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[_description(number, nodule) for number, nodule in enumerate(nodules, 1)],
        content_label="NODULES_DRAFT" if reading.is_draft else "NODULES",
        content_description=RESEARCH_NOTICE,
        **new_instance(reading, 9001, "outlines"),
    )
    _describe_each_frame(seg)
    slice_of = {(plane.header.SOPInstanceUID, plane.frame_number): index for index, plane in enumerate(source.planes)}
    frames = np.zeros((seg.NumberOfFrames, seg.Rows, seg.Columns), bool)
    for frame, groups in zip(frames, seg.PerFrameFunctionalGroupsSequence, strict=True):
        image = _source_image(groups)
        index = slice_of[image.ReferencedSOPInstanceUID, image.get("ReferencedFrameNumber")]
        _paint(frame, placed[_segment_index(groups)], index, source)
    packed = np.packbits(frames, bitorder="little").tobytes()
    seg.PixelData = packed + bytes(len(packed) % 2)
    seg.SegmentsOverlap = "YES" if any(each.overlaps for each in placed) else "NO"
    return seg


def references(seg: Dataset) -> list[hd.sr.ReferencedSegment]:
    """To each segment, with its source images. highdicom's own way goes through all frames for every segment."""
    sources: list[dict[tuple[str, str], list[int]]] = [{} for _ in seg.SegmentSequence]
    for groups in seg.PerFrameFunctionalGroupsSequence:
        image = _source_image(groups)
        frames = sources[_segment_index(groups)].setdefault(
            (image.ReferencedSOPClassUID, image.ReferencedSOPInstanceUID), []
        )
        frames += [image.ReferencedFrameNumber] if "ReferencedFrameNumber" in image else []
    return [
        hd.sr.ReferencedSegment(
            seg.SOPClassUID,
            seg.SOPInstanceUID,
            number,
            source_images=[hd.sr.SourceImageForSegmentation(*uids, frames or None) for uids, frames in images.items()],
        )
        for number, images in enumerate(sources, 1)
    ]


def _frames_wanted(placed: Sequence[Placed], source: Source) -> np.ndarray:
    """One pixel for each nodule on each of its slices, so that highdicom lays out the frames that are then painted.

    Outlines may overlap, and to take those highdicom needs a whole volume for each: gigabytes for many metastases.
    """
    first = source.headers[0]
    count = int(first.NumberOfFrames) if source.planes[0].frame_number else len(source.planes)
    labels = np.zeros((count, first.Rows * first.Columns), np.min_scalar_type(len(placed)))
    for number, each in enumerate(placed, 1):
        for index in each.box.start[2] + np.flatnonzero(each.voxels.any(axis=(1, 2))):
            frame_number = source.planes[index].frame_number
            labels[frame_number - 1 if frame_number else index, number - 1] = number
    return labels.reshape(count, first.Rows, first.Columns)


def _describe_each_frame(seg: Dataset) -> None:
    """highdicom 0.28 shares what all frames have in common, but viewers look for these in each frame."""
    shared = seg.SharedFunctionalGroupsSequence[0]
    for name in "SegmentIdentificationSequence", "DerivationImageSequence", "PlanePositionSequence":
        if name in shared:
            element = shared.pop(name)
            for groups in seg.PerFrameFunctionalGroupsSequence:
                groups.add(element)


def _source_image(groups: Dataset) -> Dataset:
    return groups.DerivationImageSequence[0].SourceImageSequence[0]


def _segment_index(groups: Dataset) -> int:
    return groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1


def _paint(frame: np.ndarray, each: Placed, index: int, source: Source) -> None:
    plane = source.planes[index]
    corner = source.scan.image.TransformIndexToPhysicalPoint([*each.box.start[:2].tolist(), index])
    pixels = np.argwhere(each.voxels[index - each.box.start[2]]) + np.rint(plane.pixel(corner)).astype(int)[::-1]
    frame[tuple(pixels[((pixels >= 0) & (pixels < frame.shape)).all(axis=1)].T)] = True


def _description(number: int, nodule: Nodule) -> hd.seg.SegmentDescription:
    by_reader = nodule.origin == Origin.ADDED or nodule.outline_edited
    description = hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=label_of(nodule),
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=codes.SCT.Nodule,
        algorithm_type="SEMIAUTOMATIC" if by_reader else "AUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            name=PRODUCT, family=codes.DCM.ArtificialIntelligence, version=__version__
        ),
        tracking_id=name_of(nodule),
        tracking_uid=nodule.uid,
        anatomic_regions=[codes.SCT.Lung],
    )
    if nodule.measurements.by_calipers:
        description.SegmentDescription = "An ellipsoid on the reader's calipers, not an outline."
    return description

"""What both structured reports share: template 1500's frame, the observers and the signature."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.valuerep import DT

from nodulecad.export.dicom.source import PRODUCT, Source
from nodulecad.reading import Reading

_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_DEVICE_UID = f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, PRODUCT).int}"


def report_of(
    reading: Reading,
    source: Source,
    groups: Sequence[Any],
    comments: Sequence[str],
    evidence: Sequence[Dataset],
    instance: dict[str, Any],
) -> Dataset:
    # The template allows a report without measurements, but highdicom does not, so it gets a placeholder.
    placeholder = hd.sr.MeasurementsAndQualitativeEvaluations(hd.sr.TrackingIdentifier(_DEVICE_UID, "none"))
    (root,) = hd.sr.MeasurementReport(
        observation_context=_observers(reading),
        procedure_reported=codes.LN.CTUnspecifiedBodyRegion,
        imaging_measurements=[placeholder],
        title=codes.DCM.ImagingMeasurementReport,
    )
    # It also copies and searches a document's content several times over, so the bulk of that joins afterwards.
    document = _document(reading, root, evidence, instance)
    *context, measurements = root.ContentSequence
    measurements.ContentSequence = hd.sr.ContentSequence([group for (group,) in groups])
    evaluations = _container(_EVALUATIONS, [comment(text) for text in comments])
    document.ContentSequence = [*context, _library(source), *([measurements] if groups else []), evaluations]
    return document


def comment(text: str) -> hd.sr.TextContentItem:
    return hd.sr.TextContentItem(codes.DCM.Comment, text.replace("\n", "\r\n"), "CONTAINS")


def _library(source: Source) -> hd.sr.ContainerContentItem:
    """Older OHIF needs one. highdicom's own fails on multi-frame images and on an empty slice thickness."""
    images = [
        hd.sr.ImageContentItem(
            codes.SCT.Source, header.SOPClassUID, header.SOPInstanceUID, relationship_type="CONTAINS"
        )
        for header in source.headers
    ]
    return _container(codes.DCM.ImageLibrary, [_container(codes.DCM.ImageLibraryGroup, images)])


def _container(name: Code, items: Sequence[hd.sr.ContentItem]) -> hd.sr.ContainerContentItem:
    container = hd.sr.ContainerContentItem(name, is_content_continuous=False, relationship_type="CONTAINS")
    container.ContentSequence = hd.sr.ContentSequence(items)
    return container


def _document(reading: Reading, content: Dataset, evidence: Sequence[Dataset], instance: dict[str, Any]) -> Dataset:
    signature = reading.signature
    document = hd.sr.ComprehensiveSR(
        evidence=evidence,
        content=content,
        is_complete=signature is not None,
        is_final=signature is not None,
        is_verified=signature is not None,
        verifying_observer_name=_person(signature.reader) if signature else None,
        verifying_organization="Not recorded",
        **instance,
    )
    if signature:
        document.VerifyingObserverSequence[0].VerificationDateTime = DT(datetime.fromisoformat(signature.time))
    return document


def _observers(reading: Reading) -> hd.sr.ObservationContext:
    device = hd.sr.DeviceObserverIdentifyingAttributes(_DEVICE_UID, name=PRODUCT)
    person = hd.sr.PersonObserverIdentifyingAttributes(_person(reading.reader)) if reading.reader else None
    return hd.sr.ObservationContext(
        observer_person_context=hd.sr.ObserverContext(codes.DCM.Person, person) if person else None,
        observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device),
    )


def _person(name: str) -> str:
    """Free text as a DICOM name: all in the family's part, without the separators, and within 64 bytes."""
    plain = " ".join(name.translate(str.maketrans("\\^=", "   ")).split())
    return plain.encode()[:63].decode(errors="ignore") + "^"

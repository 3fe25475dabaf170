"""A reading as `detect` and `demo` print it."""

from pathlib import Path
from typing import TYPE_CHECKING

from nodulecad.cli.terminal import print_table, print_warnings
from nodulecad.settings import RESEARCH_NOTICE

if TYPE_CHECKING:
    from nodulecad.reading import Nodule, Reading

_COLUMNS = ("No.", "Probability", "Axes mm", "Volume mm3", "Type", "Suspicion", "Side", "Lobe")


def print_reading(reading: "Reading", folder: Path) -> None:
    from nodulecad.export.wording import SYNTHETIC
    from nodulecad.lungs import volumes_ml

    print_warnings(reading.warnings)
    if reading.scan.synthetic:
        print(SYNTHETIC)
    lungs = volumes_ml(reading.lungs.image()) if reading.lungs else {}
    searched = (
        " and ".join(f"{ml / 1000:.1f} litres of {side} lung" for side, ml in lungs.items()) or "the region given"
    )
    count = len(reading.nodules)
    print(f"{count} nodule{'' if count == 1 else 's'} at threshold {reading.threshold:g}, in {searched}.")
    if count:
        place = "Image" if reading.scan.image_numbers else "Slice"
        print()
        print_table((*_COLUMNS, place), [_row(nodule, place) for nodule in reading.nodules])
        print("\nProbability: that it is a nodule. Suspicion: as radiologists would rate it; not a risk of cancer.")
    print(f"Results are in {folder}. {RESEARCH_NOTICE}")


def _row(nodule: "Nodule", place: str) -> tuple[object, ...]:
    from nodulecad.guidelines import size_of

    measured, size = nodule.measurements, size_of(nodule.measurements)
    probability, suspicion = (
        None if value is None else f"{value:.2f}" for value in (nodule.probability, nodule.suspicion)
    )
    return (
        *(nodule.number, probability, f"{size.long} x {size.short}", size.volume, nodule.type, suspicion),
        *(nodule.side, nodule.lobe, measured.image_number if place == "Image" else measured.slice_index),
    )

"""Whether two scans are one. The files may have moved, and their headers may have been rounded."""

import numpy as np

from nodulecad.ct.limits import by
from nodulecad.reading import ScanInfo


def same_scan(one: ScanInfo, other: ScanInfo) -> bool:
    """The same grid, and the same series and voxels where both say."""
    return scan_difference(one, other) is None


def scan_difference(known: ScanInfo, found: ScanInfo) -> str | None:
    if known.series_uid and found.series_uid and known.series_uid != found.series_uid:
        return f"its series is {found.series_uid}, not {known.series_uid}"
    for name, tolerance in (("size", 0), ("spacing", 1e-3), ("origin", 0.05), ("direction", 1e-3)):
        if not np.allclose(getattr(known, name), getattr(found, name), rtol=0, atol=tolerance):
            return f"its {name} is {by(getattr(found, name))}, not {by(getattr(known, name))}"
    if known.fingerprint and found.fingerprint and known.fingerprint != found.fingerprint:
        return "it has the same grid, but other voxels"
    return None

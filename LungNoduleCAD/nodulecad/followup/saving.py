"""A comparison as a folder: the two readings, the pairs and the alignment, and a table."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path

from nodulecad.errors import InputError
from nodulecad.files import AnyPath, staged
from nodulecad.followup.alignment import Alignment
from nodulecad.followup.comparison import Comparison, Row, settled
from nodulecad.followup.pairing import Couple
from nodulecad.guidelines import size_of
from nodulecad.plain import from_plain, to_plain
from nodulecad.reading import Nodule, Pair, Reading
from nodulecad.review import same_scan
from nodulecad.store import READING_FILE, load_reading, save_reading
from nodulecad.tables import write_table

FORMAT = 1
PAIRS_FILE, TABLE_FILE, DATES = "comparison.json", "comparison.csv", ("prior", "current")
_FORMAT_KEY = "nodulecad_comparison_format"
_PER_DATE = "number", "state", "x_lps_mm", "y_lps_mm", "z_lps_mm", "mean_diameter_mm", "volume_mm3"
COLUMNS = (
    *("status", "provisional", "volume_change_percent", "diameter_change_mm", "trend", "doubling_time_days", "days"),
    *(f"{date}_{name}" for date in DATES for name in _PER_DATE),
    *("side", "tracking_uid", "note"),
)


@dataclass(frozen=True, kw_only=True)
class _Saved:
    """A comparison without its readings, which are kept, and go on being reviewed, in places of their own."""

    days: int | None
    alignment: Alignment
    pairs: tuple[Pair, ...]
    broken: tuple[Couple, ...]
    warnings: tuple[str, ...]


def save_comparison(comparison: Comparison, folder: AnyPath, overwrite: bool = False) -> None:
    if not overwrite:
        refuse_overwrite(folder)
    with staged(folder) as staging:
        for date in DATES:
            save_reading(getattr(comparison, date), staging / date)
        (staging / PAIRS_FILE).write_text(pairs_to_json(comparison), encoding="utf-8")
        write_table(staging / TABLE_FILE, COLUMNS, [_cells(row, comparison.days) for row in comparison.rows])


def refuse_overwrite(folder: AnyPath) -> None:
    for name in (PAIRS_FILE, TABLE_FILE, *(f"{date}/{READING_FILE}" for date in DATES)):
        if Path(folder, name).exists():
            raise InputError(
                f"{folder} already holds {name}, which may hold a reader's work. "
                "Choose another folder, or ask to overwrite it."
            )


def load_comparison(folder: AnyPath) -> Comparison:
    file = Path(folder, PAIRS_FILE)
    if not file.is_file():
        raise InputError(f"There is no comparison at {file}. Give the folder that comparing wrote.")
    prior, current = (load_reading(Path(folder, date)) for date in DATES)
    return pairs_from_json(file.read_bytes(), prior, current, str(file))


def pairs_to_json(comparison: Comparison) -> str:
    data = {field.name: to_plain(getattr(comparison, field.name)) for field in fields(_Saved)}
    return json.dumps({_FORMAT_KEY: FORMAT, **data}, indent=1) + "\n"


def pairs_from_json(text: str | bytes, prior: Reading, current: Reading, name: str = "The comparison") -> Comparison:
    try:
        data = json.loads(text)
        if (version := data.pop(_FORMAT_KEY, None) if isinstance(data, dict) else None) != FORMAT:
            raise InputError(f"its format is {version}, and this LungNoduleCAD reads format {FORMAT}")
        return _resumed(from_plain(_Saved, data), prior, current)
    except ValueError as error:
        raise InputError(f"{name} cannot be read: {error}. Compare the two dates again.") from error


def _resumed(saved: _Saved, prior: Reading, current: Reading) -> Comparison:
    """The reading's own pairs win: it may have been reviewed since, or an edit may have been undone."""
    if current.prior and same_scan(current.prior.scan, prior.scan):
        numbers = {nodule.uid: nodule.number for nodule in current.findings}
        whole = {(pair.prior.uid, numbers.get(pair.uid)) for pair in current.prior.pairs if pair.prior and pair.uid}
        broken = tuple(couple for couple in saved.broken if couple not in whole)
        saved = replace(saved, days=current.prior.days, pairs=current.prior.pairs, broken=broken)
    return settled(Comparison(prior=prior, current=current, **vars(saved)))


def _cells(row: Row, days: int | None) -> list[object]:
    growth = row.growth
    change: list[object] = [None] * 4
    if growth:
        change = [growth.volume_change_percent, float(growth.diameter_change_mm), growth.trend, growth.doubling_days]
    return [
        *(row.status, "yes" if row.provisional else "no", *change, days),
        *_of_date(row.prior, row.prior_lps),
        *_of_date(row.current, row.current_lps),
        *(row.nodule.side, row.nodule.uid, row.note),
    ]


def _of_date(nodule: Nodule | None, place: tuple[float, ...]) -> list[object]:
    position = [round(mm, 2) for mm in place]
    if nodule is None:
        return [None, None, *position, None, None]
    size = size_of(nodule.measurements)
    return [nodule.number, nodule.state, *position, float(size.mean), size.volume]

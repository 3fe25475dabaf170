"""The benchmark's table and plots."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nodulecad.evaluation.froc import RATE_LABELS, RATES
from nodulecad.evaluation.metrics import Estimate
from nodulecad.files import write_bytes, write_text
from nodulecad.methods.base import Method
from nodulecad.methods.catalogue import cited, summary
from nodulecad.tables import Cell, write_table

_COLUMNS = (
    *("method", "reference", "task", "measure", "value", "low", "high", "sample", "remark", "published", "parameters"),
    *("training_seconds", "trained_on", "seconds_a_scan", "size", "steps", "batch", "seed"),
    *(f"sensitivity_at_{rate:g}" for rate in RATES),
)
HEADINGS = ("Method", "Ref.", "Here (95%)", "Published", "Parameters", "Training, s", "Seconds a scan")
_PUBLISHED, _OURS = "#3b6fb6", "#d1651d"
_CURVES = 8


@dataclass(frozen=True)
class Row:
    kind: type[Method]
    card: dict[str, Any]
    seconds: float | None

    @property
    def estimate(self) -> Estimate:
        return Estimate(*self.card["score"]["estimate"])

    @property
    def scale(self) -> str:
        """Rows on one scale can be compared."""
        score = self.card["score"]
        return f"{score['measure']}, on {score['sample']}"

    def shown(self) -> tuple[str, ...]:
        """Under `HEADINGS`."""
        trained, scan = self.card["training_seconds"], self.seconds
        times = "-" if trained is None else f"{trained:.0f}", "-" if scan is None else f"{scan:.1f}"
        about = self.kind.name, cited(self.kind), str(self.estimate), self.kind.published or "-"
        return *about, f"{self.card['parameters']:,}", *times

    def cells(self) -> list[Cell]:
        kind, card, score = self.kind, self.card, self.card["score"]
        figures = [round(value, 4) for value in self.estimate]
        times = [None if s is None else round(s, 1) for s in (card["training_seconds"], self.seconds)]
        return [
            *(kind.name, kind.reference, kind.task, score["measure"], *figures, score["sample"], score["remark"]),
            *(kind.published, card["parameters"], times[0], card["trained_on"], times[1], card["size"]),
            *(card["budget"][key] for key in ("steps", "batch", "seed")),
            *([round(value, 4) for value in score["curve"]] or [None] * len(RATES)),
        ]


def ranked(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """By scale, the commonest first, and within it best first."""
    in_order = sorted(rows, key=lambda row: (row.scale, -row.estimate.value))
    groups = [(scale, list(group)) for scale, group in groupby(in_order, key=lambda row: row.scale)]
    return dict(sorted(groups, key=lambda group: -len(group[1])))


def write_results(rows: Sequence[Row], folder: Path) -> None:
    """results.csv, results.md and results.png, and froc.png if there are detectors."""
    groups = ranked(rows)
    write_table(folder / "results.csv", _COLUMNS, [row.cells() for group in groups.values() for row in group])
    write_text(folder / "results.md", _markdown(groups, rows[0].card))
    heights = [len(group) + 2 for group in groups.values()]
    figure = Figure(figsize=(8, 0.21 * sum(heights) + 0.45 * len(heights)), layout="constrained")
    panels = figure.subplots(len(groups), height_ratios=heights, squeeze=False)[:, 0]
    for axes, (scale, group) in zip(panels, groups.items(), strict=True):
        _draw_intervals(axes, scale, group)
    _save(figure, folder / "results.png")
    if detectors := [row for group in groups.values() for row in group if row.card["score"]["curve"]]:
        _save(_curves(detectors), folder / "froc.png")


def _markdown(groups: dict[str, list[Row]], card: dict[str, Any]) -> str:
    budget = card["budget"]
    lines = [
        "# The methods, compared",
        "",
        f"Written by `nodulecad benchmark`: {card['size']} size; {budget['steps']} steps of {budget['batch']} patches "
        f"a net; {len(card['patients'])} training and {len(card['held_out'])} held-out patients. Figures here are "
        "estimates. Published ones are by their authors' own data and protocols.",
    ]
    for scale, group in groups.items():
        table = [HEADINGS, ["---"] * len(HEADINGS), *(row.shown() for row in group)]
        lines += ["", f"## {scale[0].upper()}{scale[1:]}", "", *(f"| {' | '.join(cells)} |" for cells in table)]
    lines += ["", "## What each is, and how it differs from its paper", ""]
    kinds = sorted((row.kind for group in groups.values() for row in group), key=lambda k: (k.reference or 999, k.name))
    lines += [f"- `{k.name}`{f' {cited(k)}' * bool(k.reference)}: {summary(k)}. {k.differs}".rstrip() for k in kinds]
    return "\n".join(lines) + "\n"


def _draw_intervals(axes: Axes, scale: str, group: list[Row]) -> None:
    for position, row in enumerate(group):
        (value, low, high), colour = row.estimate, _PUBLISHED if row.kind.reference else _OURS
        axes.plot([low, high], [position, position], color=colour, linewidth=1.2)
        axes.plot(value, position, "o", color=colour, markersize=5)
    labels = [f"{row.kind.name} {cited(row.kind) if row.kind.reference else ''}".strip() for row in group]
    axes.set_yticks(range(len(group)), labels, fontsize=8, parse_math=False)
    axes.set(ylim=(len(group) - 0.3, -0.7), xlim=(None, 1))
    axes.set_title(f"{scale}; 95% intervals", fontsize=10, loc="left")
    axes.grid(axis="x", alpha=0.3)


def _curves(detectors: list[Row]) -> Figure:
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    for rank, row in enumerate(detectors):
        named = rank < _CURVES or not row.kind.reference
        style: dict[str, Any] = {"label": row.kind.name, "marker": "."} if named else {"color": "0.85", "zorder": 1}
        axes.plot(RATES, row.card["score"]["curve"], linestyle="-" if row.kind.reference else "--", **style)
    axes.set(xscale="log", ylim=(0, 1.01), xlabel="False marks a scan", ylabel="Sensitivity")
    axes.set_title(f"Estimated FROC, {detectors[0].card['score']['sample']}; the rest are grey", fontsize=10)
    axes.set_xticks(RATES, RATE_LABELS)
    axes.minorticks_off()
    figure.legend(loc="outside right upper", fontsize=8)
    return figure


def _save(figure: Figure, path: Path) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_bytes(path, picture.getvalue())

"""Runs the console example of docs/follow-up.md as it is printed."""

import re
from pathlib import Path

import driving

PAGE = Path(__file__).parents[2] / "docs" / "follow-up.md"


def test_the_console_example():
    names = {name: driving.add_image(driving.phantom(), name) for name in ("priorVolume", "currentVolume")}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)[1], names)
    comparison = names["follow_up"].comparison
    assert comparison.days == 365 and {row.status for row in comparison.rows} == {"matched"}
    assert sum(pair.confirmed for pair in comparison.pairs) == 1

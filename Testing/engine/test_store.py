import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nodulecad.errors import InputError
from nodulecad.guidelines import assess
from nodulecad.mask import Mask
from nodulecad.plain import from_plain, to_plain
from nodulecad.reading import Nodule
from nodulecad.store import FORMAT, from_json, load_reading, save_reading, to_json
from readings import exam, followed, nodule

READING = followed(nodule(9, solid=3), nodule(11, solid=5), age=60)
FIXTURES = Path(__file__).parents[1] / "fixtures"


def places(value, path=()):
    yield path
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield from places(value[key], (*path, key))


def with_value(path, value):
    data = parent = json.loads(to_json(READING))
    for key in path[:-1]:
        parent = parent[key]
    if value is ...:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return json.dumps(data)


def test_a_reading_loads_from_its_folder_or_its_file(tmp_path):
    path = save_reading(READING, tmp_path / "肺 Prüfung" / "case")
    assert load_reading(path) == load_reading(str(path.parent)) == READING
    path.write_text(path.read_text(), encoding="utf-8-sig")  # as Notepad can save it
    assert load_reading(path) == READING


def test_a_reading_is_never_overwritten_unasked(tmp_path):
    save_reading(READING, tmp_path)
    with pytest.raises(InputError, match="already holds a reading"):
        save_reading(exam(), tmp_path)
    assert load_reading(tmp_path) == READING
    save_reading(exam(), tmp_path, overwrite=True)
    assert load_reading(tmp_path) == exam()


def test_a_reading_that_would_not_load_replaces_nothing(tmp_path):
    save_reading(READING, tmp_path)
    with pytest.raises(InputError, match="cannot be saved: threshold is nan"):
        save_reading(replace(READING, threshold=float("nan")), tmp_path, overwrite=True)
    assert load_reading(tmp_path) == READING


def test_every_digit_and_letter_survives():
    draw = random.Random(0)
    for _ in range(50):
        text = "".join(chr(draw.randrange(0xD000)) for _ in range(12)) + "\udce9"  # and a byte of an undecodable path
        nodules = [nodule((draw.uniform(5, 40), draw.uniform(1, 5))) for _ in range(draw.randrange(4))]
        reading = replace(exam(*nodules), threshold=draw.random(), warnings=(text,), reader=text)
        assert from_json(to_json(reading).encode()) == reading


def test_numpy_s_numbers_are_stored_as_plain_ones():
    finding = replace(nodule(), probability=np.float32(0.75), center_lps=np.array([1.0, 2.0, 3.0]), number=np.int64(3))
    loaded = from_plain(Nodule, json.loads(json.dumps(to_plain(finding))))
    assert (loaded.probability, loaded.center_lps, loaded.number) == (0.75, (1, 2, 3), 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "damaged: it is not valid JSON"),
        (to_json(READING)[:900], "damaged: it is not valid JSON"),
        (b"\x89PNG\xff\xfe\x00", "damaged: it is not valid JSON"),
        ("[" * 1_000_000, "damaged: it is not valid JSON"),
        ('{"markups": []}', "not a reading"),
        ("[1]", "not a reading"),
        (with_value(["nodulecad_format"], FORMAT + 1), f"format {FORMAT + 1}, from a newer.*Update"),
        (with_value(["findings", 0, "state"], "maybe"), r"findings\[0\].state is 'maybe', but must be one of"),
        (with_value(["findings", 0, "state"], ...), r"findings\[0\].state is missing"),
        (with_value(["findings", 0, "sate"], "accepted"), "sate is not a known field"),
        (with_value(["findings", 0, "probability"], 90), "from 0 to 1"),
        (with_value(["findings", 0, "center_lps"], [1, 2]), "a list of 3"),
        (with_value(["findings", 0, "measurements", "volume_mm3"], -1), "a size above 0"),
        (with_value(["findings"], to_plain(READING.findings * 2)), "their own number and UID"),
        (with_value(["lungs", "voxels"], "AAAA"), "lungs.voxels"),
        (with_value(["lungs", "size"], [10**6] * 3), "lungs.voxels"),
        (with_value(["scan", "direction"], [0] * 9), "scan.direction"),
        (with_value(["scan", "image_numbers"], [1, 2]), "one for each slice"),
        (with_value(["prior", "pairs", 0, "prior"], None), "a nodule if matched"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else None,
)
def test_a_damaged_or_newer_file_says_what_is_wrong(tmp_path, text, message):
    path = tmp_path / "reading.json"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(InputError, match=message) as raised:
        load_reading(tmp_path)
    assert str(path) in str(raised.value)


def test_a_missing_reading_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no reading at .*reading\.json"):
        load_reading(tmp_path)


def test_whatever_value_is_damaged_the_reading_is_refused_or_usable():
    draw, refused = random.Random(3), 0
    paths = list(places(json.loads(to_json(READING))))[1:]
    for path in paths:
        for value in draw.sample([..., None, True, -1, 0, 1e300, 10**400, float("nan"), "", "x", [], [[]], {}], 4):
            try:
                reading = from_json(with_value(path, value))
            except InputError:
                refused += 1
            else:
                assert assess(reading).reason, (path, value)
                assert all(each.measurements.outline.image().GetSize() == (1, 1, 1) for each in reading.findings)
    assert refused > 3 * len(paths)


def test_a_reading_of_format_1_opens_with_all_of_the_reader_s_work():
    """Of the synthetic chest. The file must never be written anew: every later version has to open it as it is."""
    reading = load_reading(FIXTURES / "reading-format-1.json")
    assert [(each.number, each.state) for each in reading.nodules if each.state != "accepted"] == [(4, "rejected")]
    edited, part_solid, added = map(reading.nodule, (1, 2, 7))
    assert edited.center_lps == pytest.approx((-58, -35, -90), abs=1)
    assert (edited.outline_edited, edited.measurements.outline.array().sum()) == (True, 142)
    assert (part_solid.type, part_solid.site, part_solid.solid_part_drawn) == ("part-solid", "right lower lobe", True)
    assert (added.origin, added.measurements.by_calipers, added.mark.number) == ("added", True, 6)
    assert set(np.unique(reading.lungs.array())) == {0, 1, 2}
    result = assess(reading)
    assert [each.category for each in result.nodules] == ["4B", "3", "3", "2"]
    assert (result.label, result.draft, reading.prior.days, reading.risk_factors.age) == ("4XS", False, 365, 64)


def test_a_mask_knows_where_its_voxels_are():
    image = READING.lungs.image()
    image.SetOrigin((5, 6, 7))
    image.SetDirection((0, 1, 0, -1, 0, 0, 0, 0, 1))
    mask = Mask.of(image)
    assert tuple(mask.points(np.array([2, 3, 4]))) == image.TransformIndexToPhysicalPoint((2, 3, 4))
    assert [mask.label_at(point) for point in ((5.4, 6, 7), (5.6, 6, 7), (4.4, 6, 7))] == [1, 0, 0]

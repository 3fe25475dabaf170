"""A reader's work on a small scan with three marks and a weak fourth."""

import contextlib
import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import SimpleITK as sitk

from nodulecad import review
from nodulecad.errors import InputError
from nodulecad.guidelines import assess, prior_of
from nodulecad.mask import Mask
from nodulecad.measure import measure
from nodulecad.reading import LEFT_LUNG, Lobe, Nodule, Origin, Pair, PairStatus, Reading, Side, State, worked_on
from nodulecad.settings import LOWEST_THRESHOLD
from nodulecad.store import from_json, to_json
from readings import RATINGS, as_scan, clear_lung, ellipsoid, painted

LUNG = clear_lung()
A, B, C, WEAK, MISSED = (-18, -12, 0), (8, -10, 0), (-15, 16, 5), (10, 18, -10), (15, 20, 14)
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def ball(center, diameter):
    return ellipsoid(LUNG, center, [diameter] * 3)


SCAN = as_scan(painted(painted(LUNG, ball(B, 14), -550), ball(B, 6.6), 30))


def mark(center, diameter, probability=None):
    measurements = measure(ball(center, diameter), SCAN)
    return Nodule(
        center_lps=measurements.center_lps,
        probability=probability,
        measurements=measurements,
        ratings=RATINGS,
        side=Side.LEFT,
    )


def run(*marks):
    findings = tuple(replace(mark(*each), number=number) for number, each in enumerate(marks, 1))
    lungs = Mask.of(sitk.Shrink(ball((0, 0, 0), 80), [4, 4, 3]) * LEFT_LUNG)
    return Reading(scan=SCAN.info, model="test", threshold=0.5, findings=findings, lungs=lungs)


@pytest.fixture(scope="module")
def reading():
    return review.set_context(run((A, 7, 0.9), (B, 14, 0.8), (C, 5, 0.6), (WEAK, 4, 0.2)), "screening")


@pytest.fixture(scope="module")
def signed(reading):
    return review.sign(review.reject(review.accept(review.accept(reading, 1), 2), 3), " Reader A ", NOON)


def numbers(nodules):
    return [nodule.number for nodule in nodules]


def test_decisions_sort_the_marks_and_leave_the_old_reading_for_undo(reading):
    decided = review.reject(review.accept(reading, 1), reading.findings[1].uid)
    lists = decided.nodules, decided.reported, decided.accepted, decided.unreviewed
    assert list(map(numbers, lists)) == [[1, 2, 3], [1, 3], [1], [3]]
    assert review.unreview(review.unreview(decided, 1), 2) == reading
    with pytest.raises(InputError, match=r"no nodule 9.*1, 2, 3"):
        review.accept(reading, 9)


def test_the_next_unreviewed_mark_wraps_round(reading, signed):
    reading = review.accept(reading, 2)
    assert numbers(review.next_unreviewed(reading, after) for after in (None, 1, 3)) == [1, 3, 1]
    assert review.next_unreviewed(signed) is None


def test_the_threshold_refilters_but_hides_no_work(reading):
    assert numbers(review.set_threshold(reading, 0.1).nodules) == [1, 2, 3, 4]
    worked = review.edit_outline(review.override(reading, 3, fat=True), 2, ball(B, 9), SCAN)
    assert numbers(review.set_threshold(worked, 1).nodules) == [2, 3]
    for threshold in (LOWEST_THRESHOLD / 2, 1.1, float("nan")):
        with pytest.raises(InputError, match=f"outside {LOWEST_THRESHOLD} to 1"):
            review.set_threshold(reading, threshold)
    assert review.set_threshold(review.set_threshold(replace(reading, threshold=0), 0.7), 0).threshold == 0


def test_an_added_nodule_is_accepted_and_has_no_score(reading):
    after, added = review.add(reading, replace(mark(MISSED, 6, 0.99), side=None))
    assert (added.number, added.origin, added.state, added.side) == (5, "added", "accepted", "left")
    assert (added.probability, added.found_unaided, after.nodules[-1]) == (None, False, added)


def test_a_lesion_is_never_listed_twice(reading):
    after, same = review.add(reading, mark((-17, -12, 0), 8))
    assert (after, same.number) == (review.accept(reading, 1), 1)
    after, added = review.add(reading, mark(WEAK, 5))
    assert (added.origin, added.probability, added.mark_probability) == ("added", None, 0.2)
    assert numbers(review.set_threshold(after, 0.1).nodules) == [1, 2, 3, 5]


def test_a_small_nodule_beside_a_long_one_is_its_own():
    long = measure(ellipsoid(LUNG, (0, 0, 0), (40, 8, 30)), SCAN)
    reading = replace(run(), findings=(replace(mark(A, 5, 0.9), measurements=long, center_lps=long.center_lps),))
    assert review.add(reading, mark((0, 9, 0), 8))[1].number == 2
    assert review.add(reading, mark((15, 0, 0), 8))[1].number == 1


def test_a_rejected_speck_does_not_hide_a_mass_found_around_it():
    merged = review.merge(review.reject(run((B, 4, 0.6)), 1), run((B, 25, 0.9)))
    assert numbers(merged.unreviewed) == [2]


def test_calipers_stand_in_for_an_outline(reading):
    after, added = review.add_by_calipers(reading, SCAN, MISSED, 16.2, 13.7)
    assert (added.ratings, added.suspicion, assess(after).category) == (None, None, "4B")
    assert any("calipers" in note for note in assess(after).of(added).notes)
    assert str(assess(review.set_calipers(reading, 1, SCAN, 7.1, 4.8)).of(reading.nodule(1)).size.mean) == "6.0"


def test_an_edited_outline_is_measured_and_categorised_anew(reading):
    before = reading.nodule(1)
    after = review.edit_outline(review.edit_outline(reading, 1, ball(A, 9), SCAN), 1, ball(A, 17), SCAN)
    assert after.nodule(1).diameter_mm == pytest.approx(17, abs=0.2)
    assert (after.nodule(1).outline_edited, after.nodule(1).automatic.measurements) == (True, before.measurements)
    assert [assess(each).of(before).category for each in (reading, after)] == ["3", "4B"]
    assert review.restore_outline(after, 1) == review.edit_outline(after, 1, ball(A, 7), SCAN) == reading


def test_the_solid_part_follows_the_type_and_the_outline(reading):
    part_solid = review.override(reading, 2, SCAN, type="part-solid")
    assert part_solid.nodule(2).solid_part.diameter_mm == pytest.approx(6.6, abs=0.2)
    assert part_solid.nodule(2).ratings.type == "solid"
    assert review.override(part_solid, 2, type=None) == reading
    beside_the_core = review.edit_outline(part_solid, 2, ball((8, -16, 0), 4), SCAN)
    assert beside_the_core.nodule(2).solid_part is None


def test_a_drawn_solid_part_outlasts_other_edits(reading):
    drawn = review.edit_solid_part(review.override(reading, 2, SCAN, type="part-solid"), 2, ball(B, 10), SCAN)
    drawn = review.edit_outline(drawn, 2, ball(B, 16), SCAN)
    assert drawn.nodule(2).solid_part.diameter_mm == pytest.approx(10, abs=0.2)
    assert assess(drawn).category == "4B"
    assert review.edit_solid_part(drawn, 2, ball(A, 5), SCAN).nodule(2).solid_part is None
    assert review.restore_outline(drawn, 2, SCAN).nodule(2).solid_part.diameter_mm == pytest.approx(6.6, abs=0.2)


def test_the_reader_s_lobe_outranks_a_segmentation_and_can_be_taken_back(reading):
    lobes = ball((0, 0, 0), 200), {1: "left lower lobe"}
    after = review.assign_lobes(review.override(reading, 1, lobe="upper"), *lobes)
    assert [nodule.site for nodule in after.nodules[:2]] == ["left upper lobe", "left lower lobe"]
    assert review.override(after, 1, lobe=None).nodule(1).lobe == Lobe.LOWER
    assert review.override(after, 2, side="right").nodule(2).site == "right lung, lobe undetermined"
    assert review.override(after, 2, lobe="middle").nodule(2).site == "right middle lobe"
    assert not worked_on(after.nodule(2))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda r: review.override(r, 1, type="ground glass"), "type is 'ground glass', but must be one of"),
        (lambda r: review.override(r, 1, colour="red"), "no colour to set"),
        (lambda r: review.override(r, 1, side="left", lobe="middle"), "no middle lobe"),
        (lambda r: review.set_risk_factors(r, age=650), "age is 650, but must be from 0 to 120"),
        (lambda r: review.set_risk_factors(r, emphysema="no"), "true or false"),
        (lambda r: review.set_context(r, "follow-up"), "must be one of"),
        (lambda r: review.assign_lobes(r, ball(A, 9), {1: "Segment_1"}), "Segment_1.*named as a lung lobe"),
        (lambda r: review.edit_outline(r, 1, ball(A, 9) * 0, SCAN), "holds no voxel"),
        (lambda r: review.set_prior(r, prior_of(r, 9, [Pair(status=PairStatus.NEW, uid="2.25.1")])), "lacks"),
        (lambda r: review.sign(r, " "), "needs the reader's name"),
        (lambda r: review.sign(r, "Reader A"), "unreviewed: 1, 2, 3"),
        (lambda r: review.sign(review.hide_marks(r), "Reader A"), "still hidden"),
        (lambda r: review.accept(review.hide_marks(r), 1), "not one of the reader's own"),
        (lambda r: review.hide_marks(review.reject(r, 1)), "have been seen"),
        (lambda r: review.merge(r, replace(r, scan=replace(r.scan, origin=(0, 0, 0)))), "another scan"),
    ],
)
def test_refusals(reading, edit, message):
    with pytest.raises(InputError, match=message):
        edit(reading)


def test_another_scan_on_the_same_grid_is_known_by_its_series_or_voxels():
    for name in ("series_uid", "fingerprint"):
        one, other = (replace(SCAN.info, **{name: value}) for value in "12")
        assert not review.same_scan(one, other)
        assert review.same_scan(one, replace(SCAN.info, path="moved"))


def test_a_rounded_header_is_the_same_scan_but_another_spacing_is_not():
    assert review.same_scan(SCAN.info, replace(SCAN.info, origin=tuple(mm + 0.04 for mm in SCAN.info.origin)))
    assert not review.same_scan(SCAN.info, replace(SCAN.info, spacing=tuple(mm + 0.005 for mm in SCAN.info.spacing)))


def test_signing_records_reader_and_time(signed):
    assert (signed.signature.reader, signed.signature.time) == ("Reader A", "2026-03-01T12:00:00+00:00")
    assert not signed.is_draft and not assess(signed).draft
    assert datetime.fromisoformat(review.sign(signed).signature.time).tzinfo


def test_a_new_nodule_must_be_confirmed_before_signing(signed):
    def compared(confirmed):
        pairs = [Pair(status=PairStatus.NEW, uid=each.uid, confirmed=confirmed) for each in signed.reported]
        return review.set_prior(signed, prior_of(run(), 365, pairs))

    with pytest.raises(InputError, match="against the prior: 2, 1"):
        review.sign(compared(False))
    assert review.sign(compared(True)).signature


EDITS = [
    lambda r: review.accept(r, 3),
    lambda r: review.reject(r, 2),
    lambda r: review.unreview(r, 1),
    lambda r: review.add(r, mark(MISSED, 6))[0],
    lambda r: review.add_by_calipers(r, SCAN, WEAK, 5)[0],
    lambda r: review.edit_outline(r, 1, ball(A, 9), SCAN),
    lambda r: review.edit_solid_part(r, 2, ball(B, 5), SCAN),
    lambda r: review.set_calipers(r, 3, SCAN, 8, 6),
    lambda r: review.override(r, 2, SCAN, type="part-solid", lobe="upper", spiculated=False),
    lambda r: review.assign_lobes(r, ball(A, 20), {1: "LLL"}),
    lambda r: review.set_threshold(r, 0.15),
    lambda r: review.set_context(r, "incidental"),
    lambda r: review.set_risk_factors(r, age=61, sex="female", emphysema=False),
    lambda r: review.set_incomplete(r, "prior awaited"),
    lambda r: review.set_other_finding(r, "Aortenaneurysma, 5 cm ⌀"),
    lambda r: review.set_prior(r, prior_of(r, 91, [Pair(status=PairStatus.RESOLVED, prior=mark(C, 4))])),
    lambda r: review.set_reader(r, "Reader B"),
    lambda r: review.override_category(r, "2", "a scar"),
    lambda r: review.merge(r, run((MISSED, 6, 0.95), (A, 8, 0.7))),
]


@pytest.mark.parametrize("edit", EDITS)
def test_any_edit_reopens_a_signed_reading(signed, edit):
    assert edit(signed).is_draft


def test_what_changes_nothing_keeps_the_signature(signed):
    same_run = run((A, 7, 0.9), (B, 14, 0.8), (C, 5, 0.6), (WEAK, 4, 0.2))
    assert review.merge(signed, same_run) is signed
    assert review.edit_outline(review.accept(signed, 1), 1, ball(A, 7), SCAN) is signed
    assert review.override(review.set_threshold(signed, 0.5), 1, fat=False, type=None) is signed
    assert review.restore_outline(review.reveal_marks(signed), 1) is signed


@pytest.mark.parametrize("seed", range(12))
def test_any_history_survives_saving_and_running_again(reading, seed):
    draw = random.Random(seed)
    reading = review.hide_marks(reading) if seed % 3 == 0 else reading
    for edit in draw.choices([*EDITS, review.reveal_marks], k=10):
        with contextlib.suppress(InputError):  # some edits exclude others
            reading = edit(reading)
        assert from_json(to_json(reading)) == reading
    found = [(center, draw.uniform(4, 9), draw.uniform(0.1, 1)) for center in draw.sample([A, B, C, WEAK, MISSED], 3)]
    merged = from_json(to_json(review.merge(reading, run(*found))))
    for nodule in filter(worked_on, reading.findings):
        assert replace(merged.nodule(nodule.uid), mark=nodule.mark) == nodule
    for name in ("reader", "context", "risk_factors", "other_finding", "incomplete", "prior", "category_override"):
        assert getattr(merged, name) == getattr(reading, name)


def test_a_new_run_keeps_numbers_and_never_reuses_one(reading):
    worked = review.edit_outline(review.reject(reading, 3), 1, ball((-18, -12, 12), 6), SCAN)  # redrawn far off
    merged = review.merge(worked, run((MISSED, 6, 0.99), (C, 6, 0.95), ((9, -10, 0), 12, 0.85), (A, 7, 0.7)))
    assert numbers(merged.findings) == [5, 1, 2, 3]
    assert (merged.nodule(1), merged.nodule(3)) == (worked.nodule(1), worked.nodule(3))
    assert (merged.nodule(2).uid, merged.nodule(2).probability) == (reading.nodule(2).uid, 0.85)
    assert numbers(review.merge(review.merge(merged, run()), run((WEAK, 4, 0.95))).findings) == [6, 1, 3]


def test_a_new_run_keeps_marks_that_a_follow_up_relies_on(reading):
    tracked = replace(mark(MISSED, 4, 0.01), number=5, origin=Origin.TRACKED)
    pair = Pair(status=PairStatus.MATCHED, uid=reading.nodule(3).uid, prior=mark(C, 4))
    reading = replace(reading, findings=(*reading.findings, tracked), prior=prior_of(run(), 91, [pair]))
    assert numbers(review.merge(reading, run()).nodules) == [3, 5]


def test_nodules_added_before_detection_are_kept():
    started, added = review.add(review.start(SCAN.info), mark(A, 7))
    merged = review.merge(started, run((A, 7, 0.9), (B, 14, 0.8)))
    assert (started.detected, merged.detected, numbers(merged.nodules)) == (False, True, [2, 1])
    assert (merged.nodule(added.uid).origin, merged.nodule(added.uid).mark_probability) == ("added", 0.9)


@pytest.fixture(scope="module")
def searched(reading):
    """The reader has found one of the hidden marks, and one nodule that the detector missed."""
    blind = review.for_reader(reading, "Reader A", hide_marks=True)
    return review.add(review.add(blind, mark(B, 13))[0], mark(MISSED, 6))[0]


def test_hidden_marks_show_nowhere_not_even_in_the_numbers(searched):
    assert numbers(searched.nodules) == [row["number"] for row in review.decisions(searched)] == [1, 2]
    assert numbers(each.nodule for each in assess(searched).nodules) == [1, 2]
    assert review.next_unreviewed(searched) is None
    again = review.merge(searched, run((A, 7, 0.9), (B, 14, 0.8)))
    assert again.nodules == searched.nodules


def test_the_decisions_say_what_was_found_unaided(searched):
    revealed = review.reveal_marks(searched, NOON)
    first, second = revealed.unreviewed
    rows = review.decisions(review.reject(review.accept(revealed, first.uid), second.uid))
    assert [tuple(row) for row in rows] == [review.DECISION_COLUMNS] * 4
    assert [(row["origin"], row["state"], row["found_unaided"], row["detector_probability"]) for row in rows] == [
        ("detected", "accepted", False, 0.9),
        ("detected", "rejected", False, 0.6),
        ("added", "accepted", True, 0.8),
        ("added", "accepted", True, None),
    ]
    assert {(row["reader"], row["own_search_ended"]) for row in rows} == {("Reader A", NOON.isoformat())}
    with pytest.raises(InputError, match="have been seen"):
        review.hide_marks(revealed)


def test_the_next_reader_starts_from_the_detector_s_marks(reading, searched):
    worked = review.reveal_marks(searched)
    key = worked.unreviewed[0].uid
    worked = review.override(review.edit_outline(worked, key, ball(A, 10), SCAN), key, lobe="lower", fat=True)
    assert review.for_reader(review.accept(worked, key), "Reader B") == replace(reading, reader="Reader B")
    assert {nodule.state for nodule in reading.findings} == {State.UNREVIEWED}

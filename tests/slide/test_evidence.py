"""Ways in which a slide with a lesion could be called clear, each with the stand-in's scores."""

from dataclasses import replace
from threading import Event

import cv2
import numpy as np
import pytest

from calibration.profile import Profile
from edge_app.capture.source import Origin
from edge_app.slide import unexamined
from edge_app.slide.cell_count import CELL
from edge_app.slide.result import Outcome, Preparation, Reason
from edge_app.slide.slide import Slide
from edge_app.slide.view import View
from edge_app.sweep import from_files
from edge_app.sweep.files import Scale, add_files, gather
from edge_app.sweep.queue import Job
from edge_app.sweep.sweep import Sweep
from tests.glass import STOPS, UM_PER_PX, frames, photos, seen, strip
from tests.real import dusty, turned
from tests.slides import photo, screened
from tests.spots import FIXED, SHIPPED, SpotScreener, plant

pytestmark = pytest.mark.usefixtures("small_slides")
PLAIN = strip(0)


def result_of(shown, screening=SHIPPED):
    return screened(shown, UM_PER_PX, screener=SpotScreener(screening))


def deciding(result):
    return {finding.label for finding in result.shown if finding.decides and finding.jpeg}


def new_sweep(screening=SHIPPED, threads=1, **options):
    more = [SpotScreener(screening) for _ in range(threads - 1)]
    profile = Profile(um_per_px=UM_PER_PX)
    return Sweep(SpotScreener(screening), profile, "liquid", more_screeners=more, **options)


@pytest.mark.parametrize("taken", [frames, photos])
def test_plain_slide_that_was_fully_examined_is_clear(taken):
    assert result_of(taken(PLAIN)).outcome is Outcome.NO_SUSPICIOUS_CELLS


@pytest.mark.parametrize(
    ("planted", "priority", "label"),
    [
        ("high grade", "high", "HSIL"),
        ("low grade", "low", "LSIL"),
        ("group", "high", "group"),
        ("thick group", "low", "cluster"),
    ],
)
def test_photos_a_video_and_a_replay_agree_and_show_what_decided(planted, priority, label):
    ground, sweep = strip(0, planted), new_sweep(replayed=())
    for frame in frames(ground):
        sweep.feed(frame)
    video = sweep.finish()
    stored = [View.from_bytes(added.view.to_bytes()) for added in sweep.take_added()]
    for result in (video, result_of(photos(ground)), new_sweep(replayed=stored).finish()):
        assert (result.outcome, result.priority) == (Outcome.REVIEW, priority)
        assert label in deciding(result) and result.flagged_cells == video.flagged_cells


@pytest.mark.parametrize("step", [1, -1])
def test_high_grade_cell_seen_again_as_low_grade_with_a_higher_score_stays_high_grade(step):
    passes = [plant(seen(PLAIN, 4), 300, 240, *scores) for scores in ((0.6, 0.6), (0.64, 0.05))]
    result = result_of([*map(photo, passes[::step]), *photos(PLAIN)], FIXED)
    (cell,) = (finding for finding in result.shown if finding.decides)
    assert (result.priority, cell.label) == ("high", "HSIL") and cell.score > 0.63


@pytest.mark.parametrize("taken", [frames, photos])
def test_three_cells_under_the_flag_threshold_alone_on_glass_are_a_lesion(taken):
    glass = np.full_like(PLAIN, 244)
    for x in (600, 1500, 2400):
        plant(glass, x, 240, 0.4, 0.36)
    result = result_of(taken(glass), FIXED)
    assert result.priority == "high" and result.flagged_cells >= 3


@pytest.mark.parametrize("planted", ["high grade", "low grade", "group"])
def test_lesion_among_300_000_plain_cells_has_the_same_priority_and_risk(planted):
    sweep = new_sweep(replayed=())
    sweep.feed(photo(seen(strip(0, planted), 10)))
    alone, view = sweep.finish(), sweep.take_added()[0].view
    cells = np.zeros(300_000, CELL)
    cells["area_um2"], cells["label"], cells["score"] = 42, "NILM", 0.01
    slide = Slide(UM_PER_PX, Preparation.CONVENTIONAL, SHIPPED)
    slide.add(view)
    blank = view.landmarks.only(np.zeros(len(view.landmarks), bool))
    plain = {"cells": cells, "groups": cells[:0], "landmarks": blank, "pictures": {}}
    slide.add(view.model_copy(update=plain))
    among = slide.result("spots")
    assert among.squamous_cells > 300_000 and deciding(among) == deciding(alone)
    assert (among.priority, among.risk) == (alone.priority, alone.risk) and alone.priority


def test_doubt_about_the_scale_hides_no_finding():
    enlarged = np.full((900, 1200, 3), 244, np.uint8)
    for x, y in np.random.default_rng(0).integers(40, 860, (70, 2)).tolist():
        cv2.circle(enlarged, (x, y), 13, (60, 50, 110), cv2.FILLED)
    result = result_of([photo(enlarged)], FIXED)
    assert result.outcome is Outcome.REVIEW and Reason.WRONG_SCALE in result.reasons
    assert result.flagged_cells > 17 and deciding(result)


@pytest.mark.parametrize("origin", [Origin.VIDEO, Origin.PHOTO])
def test_objective_that_is_changed_in_a_short_sweep_is_noticed(origin):
    closer = cv2.resize(strip(1)[:240, :1600], None, fx=2, fy=2)
    stops = STOPS[:: 1 if origin is Origin.VIDEO else 2]
    result = result_of([*frames(PLAIN, stops, origin), *frames(closer, stops, origin)])
    assert Reason.WRONG_SCALE in result.reasons


@pytest.mark.parametrize("taken", [frames, photos])
def test_blurred_material_goes_to_a_person_with_its_picture_until_it_is_retaken(taken):
    first = taken(PLAIN, STOPS, blurred=[16])
    result = result_of(first)
    assert result.covered and result.reasons == (Reason.NOT_RETAKEN,)
    assert (result.priority, deciding(result)) == ("low", {"unexamined"})
    again = taken(PLAIN)[::-1]
    assert result_of(first + again).reasons == result_of(again + first).reasons == ()


def test_a_blurred_view_gives_up_its_picture_only_once_it_is_retaken(monkeypatch):
    monkeypatch.setattr(unexamined, "_FEW_GAPS", 0)
    sweep = new_sweep()
    for stop, blurred in ((0, [0]), (8, [8]), (8, []), (16, [16])):
        sweep.feed(photos(PLAIN, [stop], blurred)[0])
    assert sorted(gap.field for gap in sweep.slide._gaps) == [0, 3]
    assert deciding(sweep.finish()) == {"unexamined"}


def test_material_that_is_too_blurred_to_follow_goes_to_a_person_until_it_is_retaken():
    def result(shown):
        sweep = new_sweep(replayed=())
        for frame in shown:
            sweep.feed(frame)
        sweep.finish()
        return new_sweep(replayed=[added.view for added in sweep.take_added()]).finish()

    sharp = frames(PLAIN)
    haze = np.full_like(sharp[0].rgb, 244)
    haze = cv2.GaussianBlur(cv2.circle(haze, (320, 240), 150, (120, 110, 150), -1), (0, 0), 60)
    lost = [replace(sharp[0], rgb=haze)] * 4
    passed = sharp[:6] + lost + sharp[12:]
    assert deciding(result(passed)) == {"unexamined"}
    assert result(passed + sharp[::-1]).reasons == ()
    assert result(lost + sharp[:8] + lost + sharp[7:] + lost).reasons == ()  # only focusing


@pytest.mark.parametrize(("degrees", "zoom"), [(2, 1), (10, 1), (35, 1), (0, 1.03), (170, 0.95)])
def test_ground_that_is_retaken_turned_or_closer_counts_once(degrees, zoom):
    field = np.vstack([PLAIN[:, :1000], strip(1)[:, :1000]])
    once = result_of([photo(field)])
    twice = result_of([photo(field), photo(turned(field, degrees, zoom))])
    assert twice.squamous_cells == pytest.approx(once.squamous_cells, rel=0.05)
    assert once.area_mm2 <= twice.area_mm2 <= 1.05 * field[..., 0].size * (UM_PER_PX / 1000) ** 2


def test_dust_does_not_turn_bare_glass_into_deposit():
    ground = PLAIN.copy()
    ground[:, 900:2400] = 244
    clean = frames(ground, np.arange(0, 16.5, 0.5))
    soiled = [replace(frame, rgb=dusty(frame.rgb, 5)) for frame in clean]
    assert result_of(soiled).area_mm2 == pytest.approx(result_of(clean).area_mm2, rel=0.05)


@pytest.mark.parametrize("name", ["a.dng", "a.svs", "a.mjpeg", "a.MTS", "no extension"])
def test_file_of_unknown_type_is_named_and_bars_a_clear_but_text_does_not(tmp_path, name):
    def outcome():
        list(add_files(sweep := new_sweep(), gather([tmp_path]), Scale(UM_PER_PX, UM_PER_PX)))
        result = sweep.finish()
        return result.reasons, [field.source for field in result.fields if not field.accepted]

    cv2.imwrite(str(tmp_path / "slide.png"), PLAIN[..., ::-1])
    for harmless in ("notes.txt", "Thumbs.db", ".DS_Store"):
        (tmp_path / harmless).write_text("text")
    assert outcome() == ((), [])
    (tmp_path / name).write_bytes(bytes(1000))
    assert outcome() == ((Reason.UNREADABLE,), [name])


@pytest.mark.parametrize(("suggested", "reasons"), [(0.55, ()), (0.4, (Reason.WRONG_SCALE,))])
def test_typed_scale_that_the_nuclei_refute_bars_a_clear(tmp_path, monkeypatch, suggested, reasons):
    monkeypatch.setattr(from_files.Options, "screeners", lambda _: [SpotScreener(SHIPPED)])
    monkeypatch.setattr(from_files, "doubted_scale", lambda *_: suggested)
    cv2.imwrite(str(path := tmp_path / "slide.bmp"), PLAIN[..., ::-1])
    options = from_files.Options(um_per_px=UM_PER_PX)
    list((screening := from_files.FileScreening(gather([path]), options, tmp_path)).steps())
    result = screening.finish()
    assert result.reasons == reasons and (result.outcome is Outcome.INADEQUATE) == bool(reasons)


@pytest.mark.parametrize("limit", [5, 12, 1000])
def test_second_readings_keep_their_bound_on_any_number_of_threads(limit):
    doubtful = PLAIN.copy()
    for x in range(100, 3200, 150):
        plant(doubtful, x, 240, 0.3)

    def views(threads):
        screening = FIXED.model_copy(update={"second_reading_limit": limit})
        sweep = new_sweep(screening, threads, replayed=())
        for frame in photos(doubtful):
            sweep.enqueue(Job(frame.name, lambda frame=frame: frame))
        reasons = sweep.finish().reasons
        return reasons, [added.view for added in sweep.take_added()]

    (reasons, alone), (also, parallel) = views(1), views(4)
    assert [view.cells.tobytes() for view in parallel] == [view.cells.tobytes() for view in alone]
    assert min(limit, 21) <= sum(view.second_readings for view in parallel) <= limit
    assert reasons == also == ((Reason.UNREAD,) if limit < 1000 else ())


def test_frames_that_pass_while_the_analysis_is_busy_are_not_forgiven():
    class Slow(SpotScreener):
        def analyse(self, *given, **named):
            assert free.wait(60)
            return super().analyse(*given, **named)

    free = Event()
    sweep = Sweep(Slow(), Profile(um_per_px=UM_PER_PX), "liquid")
    for frame in frames(PLAIN, origin=Origin.CAMERA):
        sweep.feed(frame)
    free.set()
    assert deciding(sweep.finish()) == {"unexamined"}

import csv
import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_app.reports.findings import spots
from edge_app.reports.report import report_page
from edge_app.reports.results import write_results
from edge_app.slide import ranking
from edge_app.slide.cell_count import CELL
from edge_app.slide.gallery import MAX_SHOWN_CELLS
from tests.scans import ground, swept_result
from tests.slides import photo, screened
from tests.spots import FIXED, plant, plant_cluster, plant_group

LOW, HIGH, PLAIN = (0.95, 0.05), (0.4, 0.6), (0.02, 0.01)


def field(seed, *cells):
    """These cells and eight plain ones, each field's in other places. The corner is left free."""
    random, rgb = np.random.default_rng(seed), np.full((620, 920, 3), 243, np.uint8)
    places = random.permutation([(x, y) for x in range(2, 11) for y in range(1, 7)]) * 80
    for place, scores in zip(places, [*cells, *[PLAIN] * 8], strict=False):
        plant(rgb, *(place + random.integers(-10, 11, 2)).tolist(), *scores)
    return rgb


def slide_of(fields):
    return screened([photo(rgb, f"{n}.png") for n, rgb in enumerate(fields)], 0.62)


def row_of(result, kind):
    return next(row for row in result.rows if row.kind == kind)


def test_a_few_high_grade_cells_lead_a_slide_of_many_low_grade_ones(tmp_path):
    result = slide_of([*(field(n, *[LOW] * 15) for n in range(5)), field(5, HIGH, HIGH)])
    assert [row.kind for row in result.rows] == ["high_grade", "low_grade", "borderline", "normal"]
    high, low = result.rows[:2]
    assert (high.shown, high.total, low.shown, low.total) == (2, 2, 12, 75)
    page = write_results(result, "Mixed", tmp_path).read_text()
    assert page.index("2 of 2") < page.index("12 of 75") < page.index("Show more")
    gallery = json.loads((tmp_path / "result.json").read_text())["gallery"]
    assert gallery[:2] == [finding.id for finding in high.findings]
    assert len(set(gallery)) == len(gallery) <= MAX_SHOWN_CELLS


def test_one_crowded_field_cannot_fill_a_row():
    result = slide_of([field(0, *[(0.9, 0.9)] * 30), *(field(n, HIGH) for n in (1, 2, 3))])
    high = row_of(result, "high_grade")
    assert {finding.field for finding in high.findings[:6]} == {0, 1, 2, 3}


def test_doubtful_cells_from_many_fields_do_not_bury_the_lesion_of_one():
    doubtful = (0.4, FIXED.high_grade_threshold + 0.02)
    result = slide_of(
        [field(0, *[(0.99, 0.99)] * 12), *(field(n, *[doubtful] * 3) for n in range(1, 7))]
    )
    high = row_of(result, "high_grade")
    assert [finding.field == 0 for finding in high.findings[: high.shown]] == [True] * 6 + [
        False
    ] * 12


def test_a_group_and_a_cluster_are_shown_as_what_decided():
    result = slide_of([plant_group(field(0), 60, 70), plant_cluster(field(1), 60, 70)])
    groups = row_of(result, "groups")
    shown = [(finding.label, finding.decides) for finding in groups.findings[: groups.shown]]
    assert shown == [("group", True), ("cluster", True)]


def test_clusters_beyond_the_gallerys_pictures_keep_their_places(tmp_path):
    fields = [field(seed) for seed in range(4)]
    for rgb, n in itertools.product(fields, range(8)):
        plant_cluster(rgb, 60 + 110 * n, 570)
    result = slide_of(fields)
    row, placed = row_of(result, "groups"), spots(result)["groups"]
    assert len(row.findings) < row.total == len({spot.place for spot in placed}) == 32
    assert len({spot.id for spot in placed}) == 32
    write_results(result, "Thick", tmp_path)
    assert len(json.loads((tmp_path / "result.json").read_text())["clusters"]) == 32


def test_a_slide_with_no_flagged_cell_suspects_no_grade():
    result = slide_of([plant_cluster(field(1), 60, 70)])
    assert (result.outcome, result.flagged_cells) == ("review", 0)
    page = report_page(result, "Thick")
    assert "low priority" in page and "grade suspected" not in page


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.integers(1, 400), st.integers(1, 30))
def test_no_cell_is_in_two_rows_and_any_that_could_decide_is_kept(seed, count, fields):
    random, cells = np.random.default_rng(seed), np.zeros(count, CELL)
    cells["id"], cells["label"] = np.arange(count), "NILM"
    cells["score"], cells["high_score"] = random.random((2, count)) ** 4
    cells["flagged"] = cells["score"] >= FIXED.flag_threshold
    cells["flagged"] |= cells["high_score"] >= FIXED.high_grade_threshold
    where, is_whole = random.integers(fields, size=count), random.random(count) < 0.9
    kept = [n for row in ranking.ranked(cells, where, is_whole, FIXED).values() for n in row]
    assert len(kept) == len(set(kept))
    for name in ("score", "high_score"):
        assert set(np.argsort(-cells[name])[: ranking.MAX_DECIDING]) <= set(kept)


def test_two_photos_that_happen_to_overlap_make_no_map_of_the_slide():
    wide = ground()[:480, :900]
    pair, others = [wide[:, :640].copy(), wide[:, 260:].copy()], [field(n) for n in range(3)]
    assert 'id="map"' in report_page(slide_of(pair), "Pair")
    assert 'id="map"' not in report_page(slide_of([*pair, *others]), "Photos")


def test_the_table_and_the_map_give_a_finding_the_same_place(tmp_path):
    result = swept_result()
    page = write_results(result, "Swept", tmp_path).read_text()
    with (tmp_path / "cells.csv").open(encoding="utf-8-sig") as table:
        places = {int(row["id"]): (row["x_mm"], row["y_mm"]) for row in csv.DictReader(table)}
    high = spots(result)["high_grade"]
    for spot in high:
        expected = pytest.approx([spot.place.x_mm, spot.place.y_mm], abs=0.003)
        assert list(map(float, places[spot.id])) == expected
    assert f"<b>H1</b> HSIL: x {high[0].place.x_mm:.2f}, y {high[0].place.y_mm:.2f}" in page
    assert "label lies towards the left of this map" in page

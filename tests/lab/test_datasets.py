from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge_app.errors import InputError
from model_export.comparison import divide
from model_export.datasets import load
from model_export.datasets.folds import assign_folds, grouped_folds

CLEAN = "path,label,group,x,y\ncells/é 1.png,LSIL,A,1.5,2\ncells/2.png,NILM,B,3,4\n"
SAVED = [
    CLEAN.replace(",", ";").replace("1.5", "1,5").replace("\n", "\r\n").encode("utf-8-sig"),
    CLEAN.replace(",", "\t").encode("utf-16"),
    CLEAN.encode("cp1252"),
    f"Cells of March\n\n{CLEAN.upper()}\n,,,,\n".encode(),
    CLEAN.replace("/", "\\").replace("LSIL", "lsil.").encode(),
]


@pytest.fixture
def table(tmp_path):
    (tmp_path / "cells").mkdir()
    for name in ("é 1.png", "2.png"):
        Image.new("RGB", (8, 8)).save(tmp_path / "cells" / name)

    def read(content):
        (tmp_path / "labels.csv").write_bytes(content)
        return load(tmp_path).samples

    return read


@pytest.mark.parametrize(
    ("name", "samples", "classes"), [("cric", 4657, 6), ("herlev", 917, 7), ("sipakmed", 4049, 5)]
)
def test_published_set_loads_whole_and_no_group_spans_two_folds(data, name, samples, classes):
    dataset = load(data / name)
    assert (len(dataset.samples), len(dataset.classes)) == (samples, classes)
    folds = defaultdict(set)
    for sample, fold in zip(dataset.samples, assign_folds(dataset.samples), strict=True):
        assert sample.um_per_px
        folds[sample.group].add(fold)
    assert Counter(map(len, folds.values())).keys() == {1}


@pytest.mark.parametrize("content", SAVED)
def test_table_as_excel_or_notepad_saves_it_reads_like_a_clean_one(table, content):
    assert table(content) == table(CLEAN.encode())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("group", "slide"), "path, label, group"),
        (CLEAN.replace("2.png", "3.png"), "line 3: there is no image"),
        (CLEAN.replace("1.5", "x"), "line 2: x is"),
        (CLEAN.replace("1.5", "1,5"), "more cells than columns"),
        (CLEAN.replace("1.5", '"1,200"'), "ambiguous: write 1200 or 1.200"),
    ],
)
def test_fault_in_a_table_is_named(table, content, cause):
    with pytest.raises(InputError, match=cause):
        table(content.encode())


@pytest.mark.parametrize(
    ("x", "y", "point"),
    [
        ("1,200", "2.5", (1200, 2.5)),
        ("1.200", "2,5", (1200, 2.5)),
        ("1,200", "2,5", (1.2, 2.5)),
        ("1 200,5", "2", (1200.5, 2)),
    ],
)
def test_thousands_are_told_from_decimals_by_the_tables_other_numbers(table, x, y, point):
    assert table(f"path;label;group;x;y\ncells/2.png;NILM;B;{x};{y}".encode())[0].point == point


@given(st.lists(st.integers(0, 11), max_size=60))
def test_copies_of_a_test_group_are_never_trained_on(more):
    groups = np.array([*range(12), *more])
    split = grouped_folds(groups % 2, groups, 3)
    sources = np.tile(np.arange(len(groups)), 3)
    taught, tested = divide(sources, split, 0, leaky=False)
    assert len(tested) and not set(groups[sources[taught]]) & set(groups[sources[tested]])

"""The published sets, each in its authors' layout. A reader gives `None` for any other layout."""

import re
from pathlib import Path

from calibration.arrays import Mask
from edge_app.capture.images import find_images, read_image
from edge_app.field import BETHESDA, NORMAL
from edge_app.table import read_table, spelling
from model_export.datasets.labels import point
from model_export.datasets.sample import Dataset, Sample

HERLEV_NORMAL = ("normal_superficiel", "normal_intermediate", "normal_columnar")
HERLEV_ABNORMAL = (
    "light_dysplastic",
    "moderate_dysplastic",
    "severe_dysplastic",
    "carcinoma_in_situ",
)
SIPAKMED_BENIGN = ("superficial-intermediate", "parabasal", "metaplastic")
SIPAKMED_ABNORMAL = ("koilocytotic", "dyskeratotic")

_CRIC_UM_PER_PX = 0.25  # estimated
_HERLEV_UM_PER_PX = 0.201
_SIPAKMED_UM_PER_PX = 0.17  # estimated from cell sizes against Herlev
_CRIC_LABELS = {spelling(label): label for label in BETHESDA} | {
    "negative for intraepithelial lesion": NORMAL
}


def read_cric(root: Path) -> Dataset | None:
    table, folds = root / "classifications.csv", root / "folds.csv"
    if not table.is_file():
        return None
    images = {path.stem: path for path in find_images(root)}
    splits = read_table(folds, ("image_id", "group", "fold")) if folds.is_file() else []
    split_of = {split.text("image_id"): split for split in splits}
    columns = ("image_id", "image_filename", "bethesda_system", "nucleus_x", "nucleus_y")
    samples = []
    for row in read_table(table, columns):
        image_id, name, label = map(row.text, columns[:3])
        if Path(name).stem not in images:
            raise row.error(f"there is no image {name!r} in {root}")
        if spelling(label) not in _CRIC_LABELS:
            raise row.error(f"{label!r} is not a Bethesda class")
        split = split_of.get(image_id)
        fold = split.number("fold") if split else None
        if splits and fold is None:
            raise row.error(f"{folds.name} gives no fold for image {image_id}")
        samples.append(
            Sample(
                path=images[Path(name).stem],
                label=_CRIC_LABELS[spelling(label)],
                group=split.text("group") if split else image_id,
                um_per_px=_CRIC_UM_PER_PX,
                point=point(row, "nucleus_x", "nucleus_y"),
                fold=None if fold is None else int(fold),
            )
        )
    credit = "CRIC Cervix: Rezende et al., Scientific Data 8:151, 2021. CC BY 4.0"
    return Dataset("cric", tuple(samples), credit)


def read_herlev(root: Path) -> Dataset | None:
    samples = []
    for folder in _folders(root, HERLEV_NORMAL + HERLEV_ABNORMAL):
        images = {path.stem: path for path in find_images(folder)}
        samples += [
            Sample(
                path=path,
                label=folder.name.lower(),
                group=stem.split("-")[0],
                um_per_px=_HERLEV_UM_PER_PX,
                mask=images.get(f"{stem}-d"),
            )
            for stem, path in images.items()
            if not stem.endswith("-d")
        ]
    credit = "Herlev: Jantzen, Norup, Dounias and Bjerregaard, 2005"
    return Dataset("herlev", tuple(samples), credit) if samples else None


def herlev_masks(path: Path) -> tuple[Mask, Mask]:
    """The nucleus (bright blue in the published masks) and the cytoplasm (dark blue)."""
    colours = read_image(path)
    return (colours == (0, 0, 255)).all(axis=2), (colours == (0, 0, 128)).all(axis=2)


def read_sipakmed(root: Path) -> Dataset | None:
    samples = []
    names = tuple(f"im_{label}" for label in SIPAKMED_BENIGN + SIPAKMED_ABNORMAL)
    for folder in _folders(root, names):
        label = folder.name.lower().removeprefix("im_")
        samples += [
            # The clusters' numbers restart in each class.
            Sample(path, label, f"{label}/{path.stem.split('_')[0]}", _SIPAKMED_UM_PER_PX)
            for path in find_images(folder)
            if path.parent.name.upper() == "CROPPED"
        ]
    credit = "SIPaKMeD: Plissiti et al., ICIP 2018. For experimental purposes, with citation"
    return Dataset("sipakmed", tuple(samples), credit) if samples else None


def read_bttfa(root: Path) -> Dataset | None:
    """Fields with nucleus masks and no classes. Copies of one field end in the same number."""
    if not _folders(root, ("images",)) or not _folders(root, ("masks",)):
        return None
    masks = {path.stem: path for path in find_images(root / "masks")}
    samples = tuple(
        Sample(path, "nucleus", re.split(r"\D", path.stem)[-1] or path.stem, mask=masks[path.stem])
        for path in find_images(root / "images")
        if path.stem in masks
    )
    credit = "BTTFA: Zhang, doi:10.17632/jks43dkjj7.1. CC BY 4.0"
    return Dataset("bttfa", samples, credit) if samples else None


def _folders(root: Path, names: tuple[str, ...]) -> list[Path]:
    return sorted(path for path in root.iterdir() if path.is_dir() and path.name.lower() in names)

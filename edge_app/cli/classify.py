"""`papscreen classify`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_app.cli.options import SCALE
from edge_app.errors import ImageError, InputError

if TYPE_CHECKING:
    from calibration.arrays import Mask, Pixels


@click.command()
@click.argument("images", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--bundle", required=True, help="A bundle's folder, zip or shipped name.")
@click.option("--um-per-px", type=SCALE, help="Needed by bundles that judge cells by size.")
@click.option(
    "--regions",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for the masks of a bundle that also segments.",
)
def classify(
    images: tuple[Path, ...], bundle: str, um_per_px: float | None, regions: Path | None
) -> None:
    """Label single cells, tissue patches or cervigrams: a JSON line each, in order.

    An image that cannot be read gets a line with its `error` and no label; the rest go on.
    """
    from tqdm import tqdm

    from edge_app.capture.images import find_images, read_image
    from edge_app.screener.classifier import Classifier, patch_of

    classifier = Classifier.load(bundle)
    manifest = classifier.bundle.manifest
    if regions and all(step.output != "region" for step in manifest.steps):
        raise InputError(f"a {manifest.method} bundle gives no region; leave out --regions")
    paths = [file for path in images for file in (find_images(path) if path.is_dir() else [path])]
    faults = []
    for number, path in enumerate(tqdm(paths, unit="image", delay=2, disable=None), 1):
        line: dict[str, object] = {"source": str(path), "label": None, "scores": None}
        try:
            rgb = read_image(path)
        except ImageError as error:
            faults.append(error)
            tqdm.write(json.dumps(line | {"error": str(error)}))
            continue
        values = classifier.run(patch_of(manifest, rgb, um_per_px)[None])
        scores = values["scores"].astype(float).round(6)[0].tolist()
        line["label"] = classifier.classes[classifier.choose(values["scores"])[0]]
        line["scores"] = dict(zip(classifier.classes, scores, strict=True))
        if regions:
            line["region"] = _save(values["region"][0], rgb, regions / f"{number}-{path.stem}.png")
        tqdm.write(json.dumps(line))
    if len(faults) == len(paths):
        raise faults[0] if faults else InputError(f"there are no images in {images[0]}")


def _save(region: "Mask", image: "Pixels", path: Path) -> str:
    from PIL import Image

    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(region).resize((image.shape[1], image.shape[0])).save(path)
    return str(path)

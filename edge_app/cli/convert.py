"""`papscreen convert`."""

import re
from pathlib import Path

import click

from edge_app.errors import InputError

_TIFF = re.compile(r"(\.ome)?\.tiff?$", re.IGNORECASE)


@click.command()
@click.argument("slide_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("target", metavar="FILE.ome.tif", type=click.Path(dir_okay=False, path_type=Path))
def convert(slide_dir: Path, target: Path) -> None:
    """Write a slide's scan as an OME-TIFF, and its findings beside it as GeoJSON.

    SLIDE_DIR is a slide's folder on a stick or in the data folder, or the --out of `screen`.
    """
    from edge_app.atomic import write_whole
    from edge_app.reports.geojson import findings_geojson
    from edge_app.scan.ome_tiff import write_ome_tiff
    from edge_app.scan.tiles import Scan, has_scan
    from edge_app.slide.result import SlideResult
    from edge_app.store import files, scans
    from edge_app.store.slides import RESULT

    if not _TIFF.search(target.name):
        raise InputError(f"{target} is not the name of a TIFF file; end it in .ome.tif")
    if not (slide_dir / RESULT).is_file():
        raise InputError(
            f"{slide_dir} holds no {RESULT}; give one slide's folder, as papscreen/slides/UUID, "
            "or the --out of a `screen` that was run with this version"
        )
    try:
        result = SlideResult.from_bytes((slide_dir / RESULT).read_bytes())
    except ValueError as error:
        raise InputError(f"{slide_dir / RESULT} cannot be read: {error}") from error
    if result.layout is None:
        raise InputError(f"{slide_dir} has no scan: papscreen 0.1.0 kept none")
    if not has_scan(slide_dir):
        why = "is still to be stitched" if scans.is_waiting(slide_dir) else "is not in this folder"
        raise InputError(f"the scan of {slide_dir} {why}")
    scan = Scan(slide_dir)
    if scan.manifest.layout != result.layout.identity:
        raise InputError(f"the scan in {slide_dir} is that of another slide")
    if damaged := files.damaged(scan.folder, files.listed(scan.folder)):
        raise InputError(f"{scan.folder / damaged[0]} is damaged; copy the slide again")

    beside = target.with_name(_TIFF.sub(".geojson", target.name))
    write_ome_tiff(scan, target, result.synthetic)
    write_whole(beside, findings_geojson(result, result.layout))
    manifest = scan.manifest
    click.echo(f"{manifest.width:,}×{manifest.height:,} pixels of {manifest.um_per_px:.3g} µm")
    if len(manifest.pieces) > 1:
        click.echo(f"It has {len(manifest.pieces):,} separate pieces, which lie side by side.")
    if manifest.lost_views:
        click.echo(
            f"The scan is incomplete: {manifest.lost_views:,} views were not kept.", err=True
        )
    click.echo(f"Scan: {click.format_filename(target.resolve())}")
    click.echo(f"Findings: {click.format_filename(beside.resolve())}")

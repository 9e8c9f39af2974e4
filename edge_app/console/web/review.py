"""The stick's review page, served by the device with the same paths."""

import mimetypes
from functools import lru_cache
from pathlib import Path

from flask import Blueprint, Response, abort, request, send_from_directory
from flask.typing import ResponseReturnValue

from edge_app.cases import worklist
from edge_app.cases.actions import file_review
from edge_app.console.web.responses import controls, language
from edge_app.console.web.slides import scan_of
from edge_app.errors import InputError
from edge_app.pages.rendering import STATIC, translated
from edge_app.reports.results import picture_files
from edge_app.reports.review_file import parse_reviews
from edge_app.reports.slide_files import slide_report
from edge_app.reports.viewer import LEAFLET, LEAFLET_FILES, linked
from edge_app.stick import review_page
from edge_app.store import files, scans, slides
from edge_app.store.slides import SlideRecord

pages = Blueprint("review", __name__, url_prefix="/review")


@pages.get("/")
def index() -> str:
    if uuid := request.args.get("slide"):
        return review_page.index_page([scan_of(uuid)], language())
    entries = worklist.page(controls().store, "review")
    return review_page.index_page([(scan, e) for e in entries for scan in e.to_review], language())


@pages.get("/blinded")
def blinded() -> str:
    """The latest slides, whatever their outcome: being on the list must tell nothing."""
    clause = f"WHERE outcome IS NOT NULL AND NOT purged ORDER BY seq DESC LIMIT {worklist.PAGE}"
    listed = [scan_of(slide.uuid) for slide in slides.select(controls().store, clause)]
    return review_page.index_page(listed, language(), blinded=True)


@pages.get("/static/<name>")
def asset(name: str) -> Response:
    return send_from_directory(LEAFLET if name in LEAFLET_FILES else STATIC, name)


@pages.post("/")
def receive() -> ResponseReturnValue:
    """No receipt: the slide has not left the device, so it is still exported and kept."""
    try:
        with controls().store.transaction():
            found = parse_reviews(request.get_data(), Path("review.csv"))
            for review in found:
                file_review(controls().store, scan_of(review.slide)[0].slide, review)
    except InputError as error:
        return {"problem": translated(error, language())}, 400
    worklist.refresh(controls().store)
    entries = (scan_of(uuid)[1] for uuid in {review.slide for review in found})
    return {"slides": [review_page.page_entry(scan, e) for e in entries for scan in e.case.scans]}


@pages.get("/slides/<uuid>/report.html")
def report(uuid: str) -> str:
    scan, entry = scan_of(uuid)
    result = slides.read_result(controls().store.slide_folder(uuid), scan.slide)
    return linked(slide_report(scan, entry, result), "/review/static")


@pages.get("/slides/<uuid>/<path:name>")
def gallery_file(uuid: str, name: str) -> Response:
    slide = slides.find(controls().store, uuid) or abort(404)
    folder = controls().store.slide_folder(slide.uuid)
    if (part := name.partition("/")[0]) in scans.PARTS:
        if not (folder / part / files.CHECKSUMS).is_file():
            abort(404)
        response = send_from_directory((folder / part).absolute(), name.partition("/")[2])
        del response.headers["Cache-Control"]  # so that it gets the rule of every other page
        return response
    found = _gallery_files(folder, scan_of(uuid)[0].slide)
    return Response(found.get(name) or abort(404), mimetype=mimetypes.guess_type(name)[0])


@lru_cache(maxsize=1)  # a gallery's pictures are asked for together
def _gallery_files(folder: Path, slide: SlideRecord) -> dict[str, bytes]:
    result = slides.read_result(folder, slide)
    return picture_files(result) | review_page.slide_files(slide, result)

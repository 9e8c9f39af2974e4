"""The stick's review page, served by the device with the same paths."""

import mimetypes
from functools import lru_cache
from pathlib import Path

from flask import Blueprint, Response, abort, request
from flask.typing import ResponseReturnValue

from edge_app.cases import worklist
from edge_app.console.web.responses import controls, language
from edge_app.console.web.slides import entry_of
from edge_app.errors import InputError
from edge_app.reports.results import picture_files
from edge_app.reports.review_file import parse_reviews
from edge_app.reports.slide_files import slide_report
from edge_app.stick import review_page
from edge_app.store import reviews, slides
from edge_app.store.slides import SlideRecord

pages = Blueprint("review", __name__, url_prefix="/review")


@pages.get("/")
def index() -> str:
    store, uuid = controls().store, request.args.get("slide")
    entries = [entry_of(uuid)] if uuid else worklist.page(store, "review")
    shown = [entry.slide for entry in entries]
    received = [review for slide in shown for review in reviews.of_slide(store, slide.uuid)]
    return review_page.index_page(shown, received, language(), on_device=True)


@pages.post("/")
def receive() -> ResponseReturnValue:
    """No receipt: the slide has not left the device, so it is still exported and kept."""
    try:
        with controls().store.transaction():
            for review in parse_reviews(request.get_data(), Path("the reviews")):
                worklist.file_review(controls().store, entry_of(review.slide).slide, review)
    except InputError as error:
        return {"problem": str(error)}, 400
    return "", 204


@pages.get("/slides/<uuid>/report.html")
def report(uuid: str) -> str:
    slide = entry_of(uuid).slide
    return slide_report(slide, slides.read_result(controls().store.slide_folder(uuid), slide))


@pages.get("/slides/<uuid>/<path:name>")
def gallery_file(uuid: str, name: str) -> Response:
    found = _gallery_files(controls().store.slide_folder(uuid), entry_of(uuid).slide)
    return Response(found.get(name) or abort(404), mimetype=mimetypes.guess_type(name)[0])


@lru_cache(maxsize=1)  # a gallery's pictures are asked for together
def _gallery_files(folder: Path, slide: SlideRecord) -> dict[str, bytes]:
    result = slides.read_result(folder, slide)
    return picture_files(result) | review_page.slide_files(slide, result)

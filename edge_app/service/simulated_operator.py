"""What the demonstration does after its sweep: back to the top findings, for a close-up of each."""

from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from edge_app.capture.simulator import KNOB_FRAMES, Microscope
from edge_app.errors import InputError
from edge_app.reports.findings import Place, for_close_ups
from edge_app.scan.focus_series import close_up
from edge_app.scan.guidance import Guide
from edge_app.slide.result import SlideResult
from edge_app.store import scans

_FINDINGS = 3
_PATIENCE_FRAMES = 60


def take_close_ups(microscope: Microscope, guide: Guide, result: SlideResult, folder: Path) -> None:
    for spot in for_close_ups(result, _FINDINGS):
        if spot.place and spot.finding and _go_to(microscope, guide, spot.place):
            microscope.turn_knob()
            frames = (microscope.read().rgb for _ in range(KNOB_FRAMES))
            with suppress(InputError):  # as an operator would, the hand goes on to the next
                taken = close_up(frames, spot.finding.jpeg, result.um_per_px)
                scans.add_close_up(folder, spot.id, taken)
            microscope.change_back()


def _go_to(microscope: Microscope, guide: Guide, place: Place) -> bool:
    microscope.take_hold()
    for _ in range(_PATIENCE_FRAMES):
        fix = guide.locate(microscope.read().rgb)
        if microscope.follow(fix.way_um(*astuple(place)) if fix else None):
            return True
    return False

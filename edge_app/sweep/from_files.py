"""Sets a sweep up for one slide's files, as `screen` and the laboratory's commands all do."""

import os
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from calibration.profile import Profile
from edge_app.capture.calibrating import checked_profile
from edge_app.capture.images import pages
from edge_app.errors import InputError
from edge_app.scan.layout import Side
from edge_app.scan.recording import Recorder
from edge_app.screener import Screener
from edge_app.slide.result import Outcome, Preparation, Reason, SlideResult
from edge_app.sweep.files import File, Kind, NoScaleError, Scale, add_files, scale_of
from edge_app.sweep.nuclear_scale import HOW_TO_MEASURE, doubted_scale, suggested_scale
from edge_app.sweep.sweep import Sweep

_MAX_THREADS = 6  # each holds its own networks and a field, and more would pass 1 GB
_SUGGESTION_ERROR = 4 / 3
_RESULT_MB = 300  # the scan leaves this much room for the report and tables of a whole smear


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    """For one slide."""
    return min(cores(), _MAX_THREADS)


@dataclass(frozen=True)
class Options:
    bundle: str | None = None
    um_per_px: float | None = None
    profile: Profile | None = None
    """A device's, in place of `um_per_px`: its empty view corrects the light as well."""
    preparation: Preparation = Preparation.CONVENTIONAL
    deposit_mm2: float | None = None
    label_side: Side | None = None
    threads: int = _MAX_THREADS

    def screeners(self) -> list[Screener]:
        return [Screener.load(self.bundle) for _ in range(min(self.threads, threads()))]

    def sweep(self, screeners: Sequence[Screener], profile: Profile, folder: Path | None) -> Sweep:
        """It keeps its views in `folder`, for the scan."""
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        return Sweep(
            screeners[0],
            profile,
            self.preparation,
            self.deposit_mm2,
            more_screeners=screeners[1:],
            recorder=Recorder(folder, _RESULT_MB, fresh=True) if folder else None,
            label_side=self.label_side,
        )


class FileScreening:
    """Run `steps`, or some of them, and then `finish`."""

    def __init__(self, files: Sequence[File], options: Options, folder: Path) -> None:
        self._files, self._scale = files, _scale(files, options)
        self.total = len(files)
        # A camera's program states the scale of whichever objective was last chosen in it.
        self._is_a_scanners = options.um_per_px is None and all(
            file.kind is Kind.SCANNED for file in files
        )
        self.remark = ""
        """What the nuclei say against the scale, once the slide is finished."""
        profile = options.profile or checked_profile(self._scale.of_fields)
        if options.profile and any(file.kind is Kind.SCANNED for file in files):
            raise InputError("a scanner's file needs no --profile")
        if len(files) == 1 and files[0].kind is Kind.PHOTOS and len(pages(files[0].path)) == 1:
            options = replace(options, threads=1)
        screeners = options.screeners()
        self._screener, self._sweep = screeners[0], options.sweep(screeners, profile, folder)

    def steps(self) -> Generator[float, None, None]:
        return add_files(self._sweep, self._files, self._scale)

    def finish(self, interrupted: bool = False) -> SlideResult:
        result = self._sweep.finish(interrupted)
        if interrupted:
            return result
        if not any(field.width_px for field in result.fields):
            first = f"{result.fields[0].source}: {result.fields[0].reason}"
            raise InputError(first if len(result.fields) == 1 else f"no file can be used; {first}")
        is_open = not self._is_a_scanners or Reason.WRONG_SCALE in result.reasons
        given = self._scale.of_files
        suggested = is_open and doubted_scale(given, result, self._files, self._screener)
        if not suggested:
            return result
        self.remark = (
            f"The nuclei suggest about {suggested:.2g} µm per pixel, and not "
            f"{given:g}. {HOW_TO_MEASURE}"
        )
        # Enlarged nuclei hide no lesion, but too large a scale overstates the ground examined.
        is_within_error = self._scale.of_files <= _SUGGESTION_ERROR * suggested
        if result.outcome is Outcome.NO_SUSPICIOUS_CELLS and is_within_error:
            return result
        return result.doubted(Reason.WRONG_SCALE)


def _scale(files: Sequence[File], options: Options) -> Scale:
    try:
        return scale_of(files, options.profile.um_per_px if options.profile else options.um_per_px)
    except NoScaleError as error:
        suggested = suggested_scale(files, Screener.load(options.bundle))
        hint = suggested and f"The nuclei suggest about {suggested:.2g}, which may be a third off. "
        raise InputError(f"{error}: give --um-per-px. {hint or ''}{HOW_TO_MEASURE}") from error

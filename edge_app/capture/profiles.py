"""A device's calibrations: a file for each objective, and the name of the one in use."""

import re
from pathlib import Path

from calibration.profile import OBJECTIVE_PATTERN, Profile
from edge_app.atomic import write_whole
from edge_app.capture.opening import SIMULATED
from edge_app.capture.simulator import simulated_profile
from edge_app.errors import InputError
from edge_app.messages import _

FOLDER = "calibration"
_IN_USE = "objective.txt"
_SUFFIX = ".profile"


def objective_name(typed: str) -> str:
    """`10X` and `10×` are both `10x`."""
    name = typed.strip().lower().replace("×", "x").replace(" ", "-")
    if not re.fullmatch(OBJECTIVE_PATTERN, name):
        raise InputError(
            _("%(typed)r cannot name an objective: use letters and digits, as in 10x", typed=typed)
        )
    return name


def objectives(data_dir: Path) -> list[str]:
    return sorted(path.stem for path in (data_dir / FOLDER).glob(f"*{_SUFFIX}"))


def objective_in_use(data_dir: Path) -> str | None:
    path = data_dir / FOLDER / _IN_USE
    if not path.exists():
        return None
    try:
        return objective_name(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(_("%(path)s is damaged: choose the objective again", path=path)) from error


def load_profile(data_dir: Path, objective: str | None = None) -> Profile | None:
    """That of the objective in use, unless one is named. `None` if it was never calibrated."""
    name = objective or objective_in_use(data_dir)
    if not name or not (path := _path(data_dir, name)).exists():
        return None
    try:
        return Profile.from_bytes(path.read_bytes())
    except ValueError as error:
        raise InputError(
            _("%(path)s: %(cause)s. Calibrate again", path=path, cause=error)
        ) from error


def profile_for(data_dir: Path, source: str) -> Profile | None:
    return simulated_profile() if source == SIMULATED else load_profile(data_dir)


def save_profile(data_dir: Path, profile: Profile) -> None:
    """Also makes it the one in use."""
    write_whole(_path(data_dir, profile.objective), profile.to_bytes())
    choose_objective(data_dir, profile.objective)


def choose_objective(data_dir: Path, objective: str) -> None:
    path = _path(data_dir, objective)
    if not path.exists():
        raise InputError(
            _("the objective %(name)s has no scale yet: calibrate it first", name=path.stem)
        )
    write_whole(path.with_name(_IN_USE), f"{path.stem}\n".encode())


def _path(data_dir: Path, objective: str) -> Path:
    return data_dir / FOLDER / f"{objective_name(objective)}{_SUFFIX}"

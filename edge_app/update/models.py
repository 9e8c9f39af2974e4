"""The bundles that came by stick: the one in use, and the one before it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from edge_app.errors import BundleError, InputError
from edge_app.inference.bundle import MANIFEST, MAX_BYTES, read_bundle
from edge_app.screener import Screener
from edge_app.store import files
from edge_app.store.database import Store
from edge_app.update.signature import verify

FOLDER = "models"
UPDATES = "updates"
"""The folder of a stick that holds signed bundles."""


class Verdict(StrEnum):
    """From the most to the least worth telling, when a stick holds several bundles."""

    INSTALLED = "installed"
    REFUSED = "refused"
    OLDER = "signed before the last update"
    OTHER_SITE = "meant for another site"


@dataclass(frozen=True)
class Notice:
    verdict: Verdict
    file: str
    detail: str = ""


class Models:
    """One database commit makes each change, so a power cut leaves the old model or the new."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._folder = store.folder / FOLDER

    @property
    def current(self) -> Path | None:
        """`None` stands for the shipped bundle."""
        name = self._state["current"]
        return self._folder / name if name else None

    @property
    def can_roll_back(self) -> bool:
        return self._state["current"] != self._state["previous"]

    @property
    def notice(self) -> Notice | None:
        """What became of the last bundle that was offered."""
        kept = self._store.get("models.notice")
        return Notice(Verdict(kept["verdict"]), kept["file"], kept["detail"]) if kept else None

    def roll_back(self) -> None:
        """Swaps the two models, so a second call undoes the first."""
        with self._store.transaction():
            state = self._state
            swapped = {"current": state["previous"], "previous": state["current"]}
            self._store.put("models", state | swapped)

    def take(self, stick_root: Path, trusted_keys: Sequence[str], site: str) -> Notice | None:
        """Installs the newest bundle on a stick that is genuine, for this site, and works."""
        notices = []
        for offer in _offers(stick_root):
            try:
                verdict = self._consider(offer, trusted_keys, site)
            except (InputError, OSError) as error:
                notices.append(Notice(Verdict.REFUSED, offer.name, str(error)))
            else:
                notices += [Notice(verdict, offer.name)] if verdict else []
        notice = min(notices, key=lambda found: list(Verdict).index(found.verdict), default=None)
        if notice:
            self._store.put("models.notice", asdict(notice))
        return notice

    @property
    def _state(self) -> dict[str, str]:
        return self._store.get("models") or {"current": "", "previous": "", "signed_at": ""}

    def _consider(self, offer: Path, trusted_keys: Sequence[str], site: str) -> Verdict | None:
        """`None` for the update that was taken last: a stick must not undo a rollback."""
        if offer.is_dir():
            raise BundleError("it is not signed")
        if offer.stat().st_size > MAX_BYTES:
            raise BundleError(f"it is larger than {MAX_BYTES // 10**6} MB")
        update = offer.read_bytes()
        signed_at = verify(update, trusted_keys)
        last = self._state["signed_at"]
        if last and signed_at == datetime.fromisoformat(last):
            return None
        copy = self._folder / f"{files.sha256(update)[:16]}.zip"
        try:
            files.write_whole(copy, update)  # the stick may change; the verified bytes cannot
            meant = read_bundle(copy)[0].site
            if meant is None or not same_site(meant.name, site):
                return Verdict.OTHER_SITE
            if last and signed_at < datetime.fromisoformat(last):
                return Verdict.OLDER
            Screener.load(copy)
            with self._store.transaction():
                state = {"current": copy.name, "previous": self._state["current"]}
                self._store.put("models", state | {"signed_at": signed_at.isoformat()})
            return Verdict.INSTALLED
        finally:
            self._delete_unused()

    def _delete_unused(self) -> None:
        used = self._state.values()
        for file in self._folder.glob("*"):
            if file.name not in used:
                file.unlink()


def same_site(one: str, other: str) -> bool:
    return bool(one.strip()) and site_key(one) == site_key(other)


def site_key(name: str) -> str:
    """Site names are typed on each device, so case and spacing do not tell them apart."""
    return " ".join(name.casefold().split())


def _offers(stick_root: Path) -> list[Path]:
    """Zips and bundle folders in `updates`, and files named `update*.zip` beside it or above."""
    found = [
        path
        for path in stick_root.glob(f"{UPDATES}/[!.]*")
        if path.suffix.lower() == ".zip" or (path / MANIFEST).exists()
    ]
    for folder in (stick_root, stick_root.parent):
        found += folder.glob("[uU][pP][dD][aA][tT][eE]*.[zZ][iI][pP]")
    return sorted(found)

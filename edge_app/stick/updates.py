"""The bundles that came by stick: the one in use, and the one before it."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from edge_app.atomic import write_whole
from edge_app.errors import BundleError, InputError
from edge_app.inference.bundle import MANIFEST, read_bundle
from edge_app.messages import Message, _
from edge_app.screener import Screener
from edge_app.stick.signature import MAX_BYTES, verify
from edge_app.store import files
from edge_app.store.database import Store
from edge_app.table import spelling

FOLDER = "models"
UPDATES = "updates"
"""The folder of a stick that holds signed bundles."""


class Verdict(StrEnum):
    """From the most to the least worth telling, when a stick holds several bundles."""

    INSTALLED = "installed"
    REFUSED = "refused"
    OTHER_SITE = "meant for another site"
    OLDER = "signed before the last update"


class Notice(BaseModel):
    verdict: Verdict
    file: str
    detail: str = ""
    """In English, and in full."""
    template: str = ""
    """Of the detail, if that is a `Message` with no blanks."""

    @classmethod
    def refusing(cls, offer: Path, error: Exception) -> Self:
        detail = str(error)
        template = detail.template if isinstance(detail, Message) and not detail.values else ""
        return cls(verdict=Verdict.REFUSED, file=offer.name, detail=detail, template=template)

    @property
    def why(self) -> str:
        """For a page as well as the command line."""
        if self.template:
            return Message(self.template)
        return _("it does not work as a model (%(cause)s)", cause=BundleError(self.detail))


class _Model(BaseModel):
    file: str
    identity: str


class _State(BaseModel):
    """`None` stands for the shipped bundle."""

    current: _Model | None = None
    previous: _Model | None = None
    signed_at: datetime | None = None
    """Of the last update taken. Going back leaves it, so that the same stick cannot undo that."""


class Models:
    """One database commit makes each change, so a power cut leaves the old model or the new."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._folder = store.folder / FOLDER

    @property
    def current(self) -> Path | None:
        """`None` stands for the shipped bundle."""
        model = self._state.current
        return self._folder / model.file if model else None

    @property
    def name(self) -> str | None:
        """The identity of the current bundle, as results record it."""
        model = self._state.current
        return model.identity if model else None

    @property
    def can_roll_back(self) -> bool:
        return self._state.current != self._state.previous

    @property
    def notice(self) -> Notice | None:
        """What became of the last bundle that was offered."""
        kept = self._store.get("models.notice")
        return Notice(**kept) if kept else None

    def roll_back(self) -> None:
        """Swaps the two models, so a second call undoes the first."""
        with self._store.transaction():
            state = self._state
            self._save(current=state.previous, previous=state.current, signed_at=state.signed_at)
            self._store.put("models.notice", None)

    def take(self, stick_root: Path, trusted_keys: Sequence[str], site: str) -> Notice | None:
        """Installs the newest bundle on a stick that is genuine, for this site, and works."""
        notices, genuine = [], []
        for offer in _offers(stick_root):
            try:
                genuine.append((verify(_read(offer), trusted_keys), offer))
            except (InputError, OSError) as error:
                notices.append(Notice.refusing(offer, error))
        for _signed_at, offer in sorted(genuine, reverse=True):
            try:
                verdict = self._consider(_read(offer), trusted_keys, site)
            except (InputError, OSError) as error:
                notices.append(Notice.refusing(offer, error))
                continue
            finally:
                self._delete_unused()
            if verdict is None:
                break
            notices.append(Notice(verdict=verdict, file=offer.name))
        notice = min(notices, key=lambda found: list(Verdict).index(found.verdict), default=None)
        if notice:
            self._store.put("models.notice", notice.model_dump())
        return notice

    @property
    def _state(self) -> _State:
        return _State(**self._store.get("models") or {})

    def _save(self, **state: object) -> None:
        self._store.put("models", _State.model_validate(state).model_dump(mode="json"))

    def _consider(self, update: bytes, trusted_keys: Sequence[str], site: str) -> Verdict | None:
        """`None` for the update that was taken last. Only the bytes verified here are used."""
        signed_at, last = verify(update, trusted_keys), self._state.signed_at
        if signed_at == last:
            return None
        copy = self._folder / f"{files.sha256(update)[:16]}.zip"
        write_whole(copy, update)
        meant = read_bundle(copy)[0].site
        if meant is None or not site.strip() or spelling(meant.name) != spelling(site):
            return Verdict.OTHER_SITE
        if last and signed_at < last:
            return Verdict.OLDER
        model = _Model(file=copy.name, identity=Screener.load(copy).bundle.identity)
        with self._store.transaction():
            self._save(current=model, previous=self._state.current, signed_at=signed_at)
        return Verdict.INSTALLED

    def _delete_unused(self) -> None:
        state = self._state
        used = [model.file for model in (state.current, state.previous) if model]
        for file in self._folder.glob("*"):
            if file.name not in used:
                file.unlink()


def _offers(stick_root: Path) -> list[Path]:
    """Zips and bundle folders in `updates`, and files named `update*.zip` beside it or above."""
    found = [
        path
        for path in stick_root.glob(f"{UPDATES}/[!.]*")
        if path.suffix.lower() == ".zip" or (path / MANIFEST).exists()
    ]
    strays = (path for folder in (stick_root, stick_root.parent) for path in folder.glob("*"))
    return sorted(found + [path for path in strays if Path(path.name.lower()).match("update*.zip")])


def _read(offer: Path) -> bytes:
    if not offer.is_file():
        raise BundleError(_("it is not signed"))
    if offer.stat().st_size > MAX_BYTES:
        raise BundleError(_("it is larger than a model may be"))
    return offer.read_bytes()

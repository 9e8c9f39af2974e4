"""The sweep speed that the guided test measured. It holds for one board and one model."""

from edge_app.store.database import Store

_KEY = "secret.speed"  # like the secrets, it follows neither a backup nor a cloned card


def remember(store: Store, bundle: str, mm2_per_s: float) -> None:
    store.put(_KEY, {bundle: mm2_per_s})


def measured(store: Store, bundle: str) -> float | None:
    """In mm² a second."""
    by_bundle: dict[str, float] = store.get(_KEY) or {}
    return by_bundle.get(bundle)

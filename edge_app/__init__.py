"""All that runs on the device."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edge_app.screener import Screener

__all__ = ["Screener"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `papscreen --help` does not wait for OpenCV and LiteRT.
    if name == "Screener":
        from edge_app.screener import Screener

        return Screener
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

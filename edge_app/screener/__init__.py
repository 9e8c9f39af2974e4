"""One frame to scored cells."""

from edge_app.screener.screener import Screener

__all__ = ["Screener"]

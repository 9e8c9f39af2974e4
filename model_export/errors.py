"""Faults of the desktop stage. Apart, so that the command can name them without TensorFlow."""


class ExportError(RuntimeError):
    """An exported network or array does not do what the trained one does."""

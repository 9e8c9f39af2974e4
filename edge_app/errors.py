"""Faults in what a user brought, as opposed to faults in the program."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line: the cause, and what to do about it."""


class ImageError(InputError):
    """An image file that cannot be read whole."""


class BundleError(InputError):
    """A model bundle that is missing, damaged, too new or of the wrong kind."""

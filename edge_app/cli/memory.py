"""Keeps the process small enough for a Raspberry Pi."""

import ctypes
import platform

_M_ARENA_MAX = -8  # from malloc.h


def share_one_heap() -> None:
    """Call it before any thread starts.

    glibc gives each thread a heap of its own, and each keeps the most that its thread ever held.
    Pictures pass from thread to thread, so that costs a sweep about 50 MB.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)

"""Giving freed memory back to the system."""

import ctypes
import sys


def release_freed_memory() -> None:
    """Loading a network frees tens of megabytes, which glibc would keep."""
    if sys.platform == "linux":
        malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
        if malloc_trim:
            malloc_trim(0)

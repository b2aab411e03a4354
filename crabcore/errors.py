"""The error that reaches users."""


class CrabmapError(Exception):
    """Bad input or a missing part. The message is one line that names the cause."""

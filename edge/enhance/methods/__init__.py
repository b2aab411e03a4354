"""The published methods that `two-step` is compared with. Each is a function of one picture, float32 BGR from 0 to 1.

Keyword arguments are its parameters. Windows and scales are in pixels, as published.
"""

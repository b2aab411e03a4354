"""The cameras: their settings, lens and geometry, and live capture."""

"""Feeding by the current plan, as the fixes come. See docs/feeder.md."""

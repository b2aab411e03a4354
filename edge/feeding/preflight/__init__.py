"""Checking that a boat may run a plan, and uploading the plan to its autopilot. See docs/preflight.md."""

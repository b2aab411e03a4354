"""Fitting the chance of detection, from clips whose crabs are known."""

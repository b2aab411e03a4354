"""Choosing a reference picture for each raw one, by WaterPairs' hybrid of the eye and a score."""

"""Underwater pictures from clear ones."""

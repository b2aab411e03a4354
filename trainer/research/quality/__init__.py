"""Measuring the quality of pictures, and comparing enhancement methods by it. Nothing here imports torch."""

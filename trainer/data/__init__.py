"""Labelled pictures, and the batches made from them."""

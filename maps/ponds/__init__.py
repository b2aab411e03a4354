"""Ponds: reading a boundary, and checking that it is where the boat went. See docs/ponds.md."""

"""Bytes from the boat's instruments in, typed readings out."""

"""Finding crabs in one frame."""

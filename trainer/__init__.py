"""Training and evaluating the detector, on a desktop. The only package that imports torch."""

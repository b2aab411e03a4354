"""A simulated pond with known truth.

World coordinates are metres east and north of the pond's south-west corner, and metres up from the cameras.
The geometry here is written apart from the boat's on purpose, so that a sign error cannot cancel out.
"""

"""Navigation: the time, and the boat's position and heading, from its instruments' readings."""

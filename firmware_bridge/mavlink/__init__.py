"""MAVLink: reading an autopilot, asking it questions, and sending it missions and fences."""

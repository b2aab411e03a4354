"""How other processes talk to the running loop."""

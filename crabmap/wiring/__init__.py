"""Joining the other packages by the settings file, for the API, the commands and the page alike."""

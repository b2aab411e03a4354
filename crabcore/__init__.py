"""The few things that every package shares."""

VERSION = "0.2.0"

"""The store of surveys. docs/formats.md describes its tables."""

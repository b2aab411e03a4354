"""The boat's own footage and link, kept so that they can be counted again. See docs/formats.md."""

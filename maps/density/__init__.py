"""From a store to a `DensityMap`, which every exporter takes. See docs/density.md."""

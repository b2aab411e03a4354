"""The boat while it runs: devices, threads and clocks round the one pipeline. See docs/boat.md."""

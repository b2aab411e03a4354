"""NMEA 0183: `framing` finds sentences, `sentences` reads them, and `reader` joins them into readings."""

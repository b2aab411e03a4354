"""Running the pipeline for one survey: from videos, from a live link, or to time it."""

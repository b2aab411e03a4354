"""`two-step`: dark channel prior dehazing, then two colour corrections."""

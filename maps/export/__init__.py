"""Writing results to files. `map` and `plan` hold what is particular to each, and the modules here serve both."""

"""From a model file's graph to the one that a back end runs. The file itself is never changed."""

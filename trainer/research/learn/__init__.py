"""Training networks that turn one picture into another: enhancers from pairs, and synthesisers from unpaired sets."""

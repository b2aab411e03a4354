"""Tools that reproduce the papers: comparing networks, enhancement methods and picture quality."""

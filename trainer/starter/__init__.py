"""How the starter model is built. docs/starter.md describes its data and its scores."""

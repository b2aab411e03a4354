"""The networks, and their way to and from the model file."""

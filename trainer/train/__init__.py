"""The loss and the training loop."""

"""Records, their store, and the maps made from them."""

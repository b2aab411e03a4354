"""A strict stand-in for pycuda. It is not pycuda, and nothing here touches a GPU."""

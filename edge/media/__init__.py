"""Reading and writing pictures and video. A picture is a BGR uint8 array everywhere."""

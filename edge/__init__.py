"""What runs on the boat: enhancement, detection, counting and replay."""

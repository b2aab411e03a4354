"""Files that hold a boat's track."""

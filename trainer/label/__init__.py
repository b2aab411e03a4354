"""From footage to pictures with proposed boxes, ready for a labelling tool."""

"""The farm's own figures, from which a pond's daily ration follows."""

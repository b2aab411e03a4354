"""The text of the Ponds tab."""

from crabcore.translation import tr

POND_MESSAGES = {
    "no_ponds": tr("A pond's boundary is needed for a total and for a feeding plan."),
    "mu": tr("{mu} mu"),
    "add_pond": tr("Add a pond"),
    "name": tr("Name"),
    "from_lap": tr("From a lap"),
    "from_file": tr("From a file"),
    "about_lap": tr("Switch the boat on, drive once round the bank and back past the start, and choose that trip."),
    "trip": tr("Trip"),
    "minutes": tr("{minutes} min"),
    "bank_m": tr("For a lap: metres from the boat to the bank"),
    "boundary_file": tr("KML, GeoJSON, GPX, a table of corners, a zipped Shapefile or the log of a lap"),
    "datum": tr("The points come from"),
    "datum_unknown": tr("I don't know"),
    "datum_wgs84": tr("GPS or Google Earth"),
    "datum_gcj02": tr("Amap or Tencent"),
    "feature": tr("Which outline of the file, by name or number"),
    "file_is_lap": tr("The file is a boat's lap"),
    "islands_file": tr("A file of islands"),
    "no_go_file": tr("A file of no-go zones"),
    "replace": tr("Replace the boundary of the pond with this name"),
    "drop_zones": tr("Also forget its islands and no-go zones"),
    "bad_boundary": tr("That boundary cannot be used."),
    "pond_added": tr("Added {name}, of {mu} mu. Is that the area you know?"),
    "pond_unvisited": tr("No trip has entered it. If one should have, check the boundary."),
    "remove": tr("Remove"),
    "confirm_remove": tr("Remove {name}? Its trips are kept."),
    "pond_removed": tr("Removed {name}."),
}

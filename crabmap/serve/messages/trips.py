"""The text of the Maps tab."""

from crabcore.translation import tr

TRIP_MESSAGES = {
    "no_trips": tr("There is no trip yet. Switch the boat on and drive."),
    "night_of": tr("Night of {day}"),
    "map_of": tr("Map of {pond}"),
    "map_outside": tr("Map with no pond"),
    "trip_count": tr("Trips: {count}"),
    "trip_figures": tr("{minutes} min, {crabs} crabs on {area} m²"),
    "excluded": tr("Left out of maps"),
    "exclude": tr("Leave out"),
    "restore": tr("Count again"),
    "older": tr("Older trips"),
    "open_map": tr("Open the full map"),
    "do_check": tr("Check the count"),
    "check_more": tr("Check more"),
    "make_plan": tr("Plan the feeding"),
    "needs_pond": tr("Add the pond, for a total"),
    "file .png": tr("Picture"),
    "file .pdf": "PDF",
    "file .html": tr("Web page"),
    "file .csv": tr("Table"),
    "file .kml": "KML",
    "file .geojson": "GeoJSON",
    "file .json": "JSON",
    "file .gpkg": "GeoPackage",
    "file .tif": "GeoTIFF",
    "file .waypoints": "Mission Planner",
    "file .plan": "QGroundControl",
    "file_sightings": tr("Table of crabs"),
    "file_answers": tr("Answers, for training"),
}

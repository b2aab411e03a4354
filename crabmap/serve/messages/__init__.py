"""The page's text, by key."""

from functools import cache

from crabcore.translation import Translator, tr
from crabmap.serve.messages.downloads import DOWNLOAD_MESSAGES
from crabmap.serve.messages.feed import FEED_MESSAGES
from crabmap.serve.messages.ponds import POND_MESSAGES
from crabmap.serve.messages.record import RECORD_MESSAGES
from crabmap.serve.messages.trips import TRIP_MESSAGES
from maps.export.map.messages import MAP_MESSAGES

PAGE_MESSAGES: dict[str, str] = {
    "tab_boat": tr("Boat"),
    "tab_maps": tr("Maps"),
    "tab_feed": tr("Feed"),
    "tab_ponds": tr("Ponds"),
    "other_language": tr("中文"),
    "working": tr("Working…"),
    "warming_up": tr("The season's trips are being summed. This is needed only once, and may take a few minutes."),
    "more_options": tr("More"),
    "go_back": tr("Go back"),
    "save_as": tr("Download"),
    # Logging in, and failures
    "password": tr("Password"),
    "log_in": tr("Log in"),
    "log_out": tr("Log out"),
    "wrong_password": tr("That is not the password."),
    "about_password": tr("Whoever set up the boat chose it, and can set a new one."),
    "too_many_tries": tr("Too many tries. Wait a few minutes."),
    "log_in_again": tr("Please log in again."),
    "reload": tr("This page is out of date. Open it again."),
    "wrong_host": tr("The page does not go by that name; see `crabmap serve --name`."),
    "not_found": tr("There is no such page."),
    "too_large": tr("The file is larger than 10 MB."),
    "bad_request": tr("That request makes no sense to the boat."),
    "failed": tr("That did not work."),
    "no_contact": tr("No contact with the boat. Is this phone on its Wi-Fi?"),
    # The boat
    "ready": tr("The boat is ready"),
    "not_ready": tr("The boat is not ready"),
    "starting": tr("The boat is starting"),
    "stopped": tr("The boat is not counting"),
    "about_stopped": tr("If this lasts, switch it off and on."),
    "settings": tr("Settings"),
    "bad_settings": tr("They have a mistake. Ask whoever set up the boat."),
    "contradicted": tr(
        "A camera is not mounted as the settings say. The boat allows for that; tell whoever set it up."
    ),
    "camera": tr("Camera {name}"),
    "part_is": tr("{part}: {text}"),
    "view_of_camera": tr("The view from camera {name}"),
    "lower_to": tr("Lower the camera to {height} m above the bottom, or less."),
    "no_height": tr("No height would do. Clean the lens, or wait for clearer water."),
    "part fix": tr("Position"),
    "part clock": tr("Time"),
    "part model": tr("Model"),
    "part back end": tr("Processor"),
    "part speed": tr("Speed"),
    "part disk": tr("Storage"),
    "part store": tr("Storage"),
    "part detector": tr("Counting"),
    "part recording": tr("Recording"),
    "part feeder": tr("Feeder"),
    "part feeding": tr("Feeding"),
    "part autopilot": tr("Autopilot"),
    "part plan": tr("Plan"),
    "crabs_so_far": tr("crabs so far"),
    "area_so_far": tr("m² of bottom seen"),
    "density_so_far": tr("per m², unchecked"),
    "not_counting": tr("{camera} is not counting just now: {cause}"),
    "raw": tr("As filmed"),
    "enhanced": tr("Enhanced, with boxes"),
    "no_picture": tr("No picture"),
    # The check
    "about_check": tr(
        "You will see pictures picked at random from this map's trips. Your answers correct the map. It "
        "takes about five minutes, and each answer is saved at once."
    ),
    "not_checkable": tr("These trips kept no pictures of the bottom that can be checked. The next trip will."),
    "all_answered": tr("Every picture has been answered."),
    "begin": tr("Begin"),
    "is_crab": tr("Is this a crab?"),
    "about_is_crab": tr("Look at what is in the ring."),
    "yes": tr("Yes"),
    "no": tr("No"),
    "unsure": tr("Can't tell"),
    "tap_missed": tr("Tap any crab that was missed"),
    "about_tap": tr("Tap the shell of each crab that has no ring. Tap a ring that is wrong."),
    "none_missed": tr("None missed"),
    "some_missed": tr("Done: {count} missed"),
    "ring_size": tr("Ring size"),
    "clearer": tr("Enhanced"),
    "previous": tr("Previous"),
    "question_of": tr("{number} of {count}"),
    "rough_done": tr("That is enough for a rough check. More answers narrow the range."),
    "see_result": tr("Finish now"),
}
PAGE_MESSAGES |= DOWNLOAD_MESSAGES | TRIP_MESSAGES | FEED_MESSAGES | POND_MESSAGES | RECORD_MESSAGES


@cache
def page_translator(language: str) -> Translator:
    return Translator(language, MAP_MESSAGES | PAGE_MESSAGES)

"""The text of the downloads."""

from crabcore.translation import tr

DOWNLOAD_MESSAGES = {
    "backup_heading": tr("Backup"),
    "about_backup_wait": tr(
        "A whole season takes a few minutes, and the boat carries on meanwhile. Keep this page open: the download "
        "starts by itself. Go back once your browser shows it."
    ),
}

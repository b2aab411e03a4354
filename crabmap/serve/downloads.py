"""Downloads that concern the whole farm."""

import os

from flask import Blueprint, Response, current_app, render_template, request, send_file
from flask.blueprints import BlueprintSetupState
from flask.typing import ResponseReturnValue

from crabmap.serve.backup_job import BackupJob
from crabmap.serve.state import app_state
from maps.density.days import local_time

routes = Blueprint("downloads", __name__)
_WAIT_S = 3.0
_REFRESH_S = 1
_STORE_TYPE = "application/vnd.sqlite3"


@routes.record_once
def _add_backup_job(setup: BlueprintSetupState) -> None:
    state = setup.app.extensions["farm"]
    setup.app.extensions["backup"] = BackupJob(state.db, state.config)


@routes.get("/backup")
def backup() -> ResponseReturnValue:
    """A season's store takes longer than a browser waits, so until its copy is ready a page asks again."""
    if request.method == "HEAD":  # which would use up the copy
        return Response(mimetype=_STORE_TYPE)
    job: BackupJob = current_app.extensions["backup"]
    copy = job.take(_WAIT_S)
    if not copy:
        page = render_template("backup.html", task=job.task, done=job.done)
        return page, 202, {"Refresh": str(_REFRESH_S)}
    name = f"crabmap-backup-{local_time(app_state().now_s()):%Y-%m-%d}.db"
    response = send_file(copy, _STORE_TYPE, as_attachment=True, download_name=name, conditional=False)
    response.content_length = os.fstat(copy.fileno()).st_size
    return response

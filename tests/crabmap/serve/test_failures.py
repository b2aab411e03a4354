"""Whatever goes wrong, a Chinese farmer is told in Chinese."""

import errno
import html
import io
import os
import re

import pytest
import shapely

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from tests.crabmap.chinese import english_in
from tests.support.stores import PLANE


def alert(response):
    """The text of the page's box of trouble."""
    box = re.search(r'<div class="box bad" role="alert">(.*?)</div>', response.text, re.DOTALL)[1]
    assert 'lang="en"' not in box
    return html.unescape(re.sub(r"<.*?>", " ", box))


@pytest.mark.parametrize(
    ("error", "status", "english"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), 422, "The storage is busy or full"),
        (OSError(errno.EROFS, os.strerror(errno.EROFS), "crabs.db"), 422, "crabs.db: Read-only file system"),
        (ModuleNotFoundError(name="rasterio"), 422, "The boat lacks the software"),
        (CrabmapError(Code.STORE_MISSING, tr("the store has no feeding")), 422, "There is no trip yet"),
        (CrabmapError(Code.FEEDING_UNKNOWN, tr("the store has no feeding")), 422, "the store has no feeding"),
        (KeyError("a bug"), 500, "That did not work"),
    ],
)
def test_a_request_that_fails(db, visit, monkeypatch, error, status, english):
    def fail(*args):
        raise error

    monkeypatch.setattr("crabmap.serve.state.AppState.map_of", fail)
    in_english, in_chinese = (visit(db, language=language).get("/map") for language in ("en", "zh-CN"))
    assert (in_english.status_code, in_chinese.status_code) == (status, status)
    assert english in alert(in_english)
    assert english_in(alert(in_chinese), "rasterio", "pip install") == []


def test_a_wrong_host(db, visit):
    response = visit(db, language="zh-CN").get("/ponds", headers={"Host": "crabs.example"})
    assert response.status_code == 400
    assert "--name" in response.text
    assert english_in(response.text) == []


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.kml", b"<kml"), ("a.geojson", b"{}"), ("a.csv", b"31.6,119.7\n"), ("a.doc", b"x"), ("a.zip", b"x")],
)
def test_a_bad_boundary_is_explained_without_the_scratch_folder(db, visit, name, content):
    form = {"name": "西塘", "source": "file", "boundary": (io.BytesIO(content), name)}
    response = visit(db, language="zh-CN").post("/ponds", data=form)
    assert response.status_code == 422
    assert "crabmap-" not in alert(response)
    xml_parsers_words = "unclosed token: line 1, column 0"  # which follow the cause
    assert english_in(alert(response).replace(xml_parsers_words, ""), "zip", "type") == []


def test_an_uploaded_lap_is_widened_to_the_bank_without_any_tick(db, visit):
    lap = shapely.get_coordinates(PLANE.in_degrees(shapely.box(100, 0, 140, 50).segmentize(2)))
    gpx = "<gpx><trk>" + "".join(f'<trkpt lat="{lat}" lon="{lon}"/>' for lon, lat in lap) + "</trk></gpx>"
    form = {"name": "East", "source": "file", "boundary": (io.BytesIO(gpx.encode()), "lap.gpx"), "bank_m": "2"}
    assert "Added East, of 3.6 mu" in visit(db).post("/ponds", data=form, follow_redirects=True).text

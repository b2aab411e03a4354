"""What was fed, on the page."""

import csv
import html
import io
import re
import sqlite3
from contextlib import closing
from datetime import date

import pytest

from crabmap.wiring.record import log_entries
from maps.store.entries import EntryKind, PondEntry
from tests.support.round import text_of
from tests.support.season import season_store

ODD = "=二号塘<b>/.."


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    db = season_store(tmp_path_factory.mktemp("fed") / "crabs.db", 3, 5, (1, 1.2), names=["10号塘", "2号塘", ODD])
    log_entries(db, "2号塘", [PondEntry(date(2026, 5, 31), EntryKind.HAND_FED_KG, 1.5)])
    return db


def link(response, start):
    found = re.search(rf'href="({re.escape(start)}[^"]*)"', response.text)
    return found and html.unescape(found[1])


def test_every_day_is_on_one_of_the_pages(season, visit, monkeypatch):
    monkeypatch.setattr("crabmap.serve.history.ROWS_AT_ONCE", 5)
    client, url, pages = visit(season), "/feed/history", []
    while url:
        response = client.get(url)
        pages.append(re.findall(r"<th>2026-(\S+)</th>", response.text))
        url = link(response, "/feed/history?skip")
    assert pages == [["06-01", "05-31"], ["05-30", "05-29"], ["05-28"]]
    assert list(map(html.unescape, re.findall(r"<tr><td>(.*?)</td>", response.text))) == ["2号塘", "10号塘", ODD]
    with closing(sqlite3.connect(season)) as connection:
        (boat_kg,) = connection.execute("SELECT sum(kg) FROM feed").fetchone()
    assert f"{boat_kg + 1.5:.1f} kg in all" in response.text


def test_one_pond_on_two_days_as_a_page_a_table_and_a_picture(season, visit):
    client = visit(season)
    response = client.get("/feed/history?pond=2号塘&first_day=2026-05-30&last_day=2026-05-31")
    assert re.findall(r"<tr><td>(.*?)</td>", response.text) == ["2号塘"] * 2
    assert "1.5 kg by hand" in response.text
    assert re.findall(r">([\d:]+)</time>", response.text) == ["21:40"] * 2  # in China, as the trips are
    rows = list(csv.DictReader(io.StringIO(client.get(link(response, "/feed/history.csv")).data.decode("utf-8-sig"))))
    assert [(row["pond"], row["farm_day"]) for row in rows] == [("2号塘", "2026-05-30"), ("2号塘", "2026-05-31")]
    picture = link(response, "/feed/commanded")
    assert picture.endswith(rows[-1]["id"])
    assert "planned for 2号塘 was commanded" in client.get(picture).text


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("history?first_day=2030-01-01", 200, "No feeding is on record"),
        ("history?skip=99999999999999999999", 200, "No feeding is on record"),
        ("history?first_day=June", 422, "is not a date"),
        ("history?first_day=2026-06-02&last_day=2026-06-01", 422, "is after the last"),
        ("history?pond=nowhere", 422, "There is no such pond"),
        ("history.csv?pond=nowhere", 422, "There is no such pond"),
        ("commanded?id=nothing", 422, "no feeding"),
    ],
)
def test_what_cannot_be_listed_is_said(season, visit, path, status, words):
    response = visit(season).get(f"/feed/{path}")
    assert response.status_code == status and words in text_of(response.text)

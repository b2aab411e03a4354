"""The farm's page, a pond's record and the ration's tables."""

import io
import json
import re
import shutil
from datetime import date

import pytest
import shapely

from maps.farm.rules import USUAL_CUTS
from maps.farm.status import read_farm
from maps.store.database import editing
from maps.store.entries import EntryKind
from maps.store.farm_settings import set_dock
from tests.crabmap.chinese import english_in
from tests.crabmap.serve.test_screens import links, said
from tests.support.season import DAY_S, season_store
from tests.support.stores import PLANE, START_S, lane, store

ODD = "=二号塘<b>/..&a:b#"
NAMES = ["10号塘", "2号塘", ODD]
TODAY = date(2026, 6, 2)
OXYGEN, LEFTOVER = EntryKind.OXYGEN_MG_L, EntryKind.LEFTOVER_PERCENT


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    return season_store(tmp_path_factory.mktemp("season") / "crabs.db", 3, 12, mu=(1, 2), names=NAMES)


@pytest.fixture
def db(season, tmp_path):
    return shutil.copy(season, tmp_path / "crabs.db")


@pytest.fixture
def client(db, visit, monkeypatch):
    """On the day after the last night."""
    monkeypatch.setattr("crabmap.serve.state.AppState.now_s", lambda self: START_S + DAY_S)
    return visit(db)


def status_of(db, name=ODD):
    book = read_farm(db)
    return book.status_on(next(pond for pond in book.index.ponds if pond.name == name), TODAY)


def todays(db, name=ODD):
    entries = [entry for entry in status_of(db, name).entries if entry.day == TODAY]
    return [(entry.kind.value, entry.value, entry.weighed or entry.weight_kg) for entry in entries]


def enter(client, form, **where):
    return client.post("/pond/entry", query_string={"pond": ODD, **where}, data=form, follow_redirects=True)


def at_fault(response):
    """The name and the text of the field that a refusal marks."""
    assert response.status_code == 422
    return re.search(r'name="([^"]*)"[^>]*? value="([^"]*)"[^>]*aria-invalid="true"', response.text).groups()


def test_the_farm_is_in_natural_order_and_says_why_a_pond_needs_attention(db, client):
    client.post("/ponds/readings", data={"oxygen_mg_l:10号塘": "2.5", "oxygen_mg_l:2号塘": "8"})
    enter(client, {"value": "1.5", "day": "2026-06-01"}, kind="hand_fed_kg", pond="2号塘")
    page = client.get("/ponds")
    first, second, _ = (
        " ".join(re.sub(r"<.*?>", " ", rows).split()) for rows in re.findall(r"<tbody.*?</tbody>", page.text, re.DOTALL)
    )
    status = status_of(db, "2号塘")
    fed_kg = read_farm(db).index.feedings_in(status.pond)[-1].fed_kg + 1.5
    weight_g = status.growth.weight_g(TODAY).estimate
    assert first == f"2号塘 {status.ration.day_kg:.2f} 0 ({fed_kg:.2f}) {status.stock.crabs:,} {weight_g:.3g} 06-01"
    assert re.match(r"10号塘 .* Urgent: Oxygen fell to 2.5 mg/L", second)
    assert "<title>10号塘: Urgent</title>" in page.text
    assert "<b>/.." not in page.text


def test_what_holds_for_every_pond_is_said_once(client, monkeypatch):
    monkeypatch.setattr("crabmap.serve.state.AppState.now_s", lambda self: START_S + 6 * DAY_S)
    assert said(client.get("/ponds")).count("The water temperature is 6 days old") == 1


def test_the_trips_on_offer_as_a_lap_are_the_latest_first_and_name_their_ponds(db, client):
    lap_id, _ = store(db, lane(range(120), east_m=900, start_s=START_S + DAY_S))
    trips = re.findall(r'<option value="([-\w]{36})"[^>]*>(.*?)</option>', client.get("/ponds").text)
    assert (len(trips), trips[0]) == (37, (lap_id, " · 2 min"))
    assert trips[2][1].endswith(" · 2号塘")


def test_a_boat_whose_clock_says_1970_still_takes_an_entry_with_its_day(db, client, monkeypatch):
    monkeypatch.setattr("crabmap.serve.state.AppState.now_s", lambda self: 600.0)
    assert client.get("/ponds").status_code == 200
    assert client.post("/ponds/readings", data={"water_c": "20"}).status_code == 422
    assert enter(client, {"value": "20", "day": "2026-06-02"}, kind="water_c").status_code == 200
    assert todays(db) == [("water_c", 20, None)]


def test_every_link_leads_to_a_page_in_chinese(client):
    client.get("/ponds?lang=zh")
    pond = client.get("/pond", query_string={"pond": ODD})
    urls = {*links(client.get("/ponds"), "/pond"), *links(pond, "/pond"), *links(pond, "/feed?")}
    assert len(urls) > 30
    for url in urls:
        page = client.get(url)
        assert (url, page.status_code, english_in(said(page), ODD)) == (url, 200, [])
        assert "<b>/.." not in page.text


@pytest.mark.parametrize(
    ("kind", "form", "stored"),
    [
        (
            "stocked",
            {"value": "2万", "weight_g": "80", "weight_g_unit": "只/斤"},
            [("stocked", 20_000, None), ("weight_g", 6.25, None)],
        ),
        ("lost", {"value": "１２只"}, [("lost", 12, None)]),
        ("stock", {"value": "20,000"}, [("stock", 20_000, None)]),
        ("harvested", {"weight_kg": "3", "weight_kg_unit": "斤"}, [("harvested", None, 1.5)]),
        ("harvested", {"value": "100", "weight_kg": "2kg", "weight_kg_unit": "斤"}, [("harvested", 100, 2)]),
        ("weight_g", {"source": "mean", "value": "0.3", "value_unit": "两", "weighed": "30"}, [("weight_g", 15, 30)]),
        ("weight_g", {"source": "each", "weights": "10, 12\n14、16 ", "unit": "g"}, [("weight_g", 13, 4)]),
        ("weight_g", {"source": "each", "weights": "0.2 0.25 15g 0。3", "unit": "两"}, [("weight_g", 13.125, 4)]),
        ("leftover_percent", {"value": "10.", "value_unit": "%"}, [("leftover_percent", 10, None)]),
        ("leftover_percent", {"value": "1斤", "value_unit": "%"}, [("leftover_kg", 0.5, None)]),
        ("moulting_percent", {"value": "2成"}, [("moulting_percent", 20, None)]),
    ],
)
def test_an_entry_is_read_as_it_was_typed(db, client, kind, form, stored):
    assert "Recorded for 2026-06-02" in said(enter(client, form, kind=kind))
    assert todays(db) == stored


@pytest.mark.parametrize(
    ("kind", "form", "words"),
    [
        ("water_c", {"value": "2,5"}, "'2,5' is not a number"),
        ("water_c", {"value": "250"}, "from 0 C to 45 C"),
        ("oxygen_mg_l", {"value": "5kg"}, "not in the unit"),
        ("lost", {"value": "2.5"}, "whole number"),
        ("lost", {"value": "2", "day": "2026-07-01"}, "cannot be dated"),
        ("stocked", {"value": "2000", "weight_g": "900"}, "to 600 g"),
        ("harvested", {}, "give a figure"),
        ("weight_g", {"source": "mean", "value": "12", "weighed": "2.5"}, "whole number"),
        ("weight_g", {"source": "each", "weights": "2,5 2,3", "unit": "两"}, "such as 12.5"),
        ("weight_g", {"source": "each", "weights": " "}, "each crab's weight"),
    ],
)
def test_a_refused_entry_keeps_what_was_typed_and_stores_nothing(db, client, kind, form, words):
    before = db.read_bytes()
    response = enter(client, form | {"note": "my note"}, kind=kind)
    assert response.status_code == 422 and words in said(response)
    assert all(f'value="{text}"' in response.text or f">{text}<" in response.text for text in form.values())
    assert 'value="my note"' in response.text
    assert db.read_bytes() == before


def test_an_entry_is_stored_once_corrected_and_removed(db, client):
    assert [enter(client, {"value": "30"}, kind="lost").status_code for _ in range(2)] == [200, 422]
    entry_id = status_of(db).entries[-1].id
    assert "Corrected" in said(enter(client, {"value": "3"}, id=entry_id))
    assert todays(db) == [("lost", 3, None)]
    assert "Removed from 2026-06-02" in said(enter(client, {"remove": ""}, id=entry_id))
    assert "no longer in the record" in said(enter(client, {"remove": ""}, id=entry_id))
    assert todays(db) == []


def test_the_farmers_own_ration_wins_until_it_is_given_up(db, client):
    suggested_kg = status_of(db).ration.day_kg
    for _ in range(2):  # the same two entries again must take effect again
        assert "Go back to the suggested ration" in said(enter(client, {"value": "9斤"}, kind="ration_kg"))
        assert status_of(db).ration.day_kg == 4.5
        enter(client, {"suggested": ""}, kind="ration_kg")
        assert status_of(db).ration.day_kg == suggested_kg


def test_the_record_is_paged_with_the_latest_first(db, client):
    pages = [client.get("/pond", query_string={"pond": ODD, "page": number}) for number in (1, 2, 99, "x")]
    ids = [re.findall(r"id=([-\w]{36})", page.text) for page in pages]
    assert ids[0] + ids[1] == [entry.id for entry in reversed(status_of(db).entries)]
    assert ids[2:] == [ids[1], ids[0]]


def test_the_readings_of_all_ponds_are_stored_together_or_not_at_all(db, client):
    form = {"water_c": "24.5℃", "water_c:2号塘": "26", f"oxygen_mg_l:{ODD}": "6", "leftover_percent:10号塘": "0"}
    before = db.read_bytes()
    refused = client.post("/ponds/readings", data=form | {"oxygen_mg_l:2号塘": "65"})
    assert at_fault(refused) == ("oxygen_mg_l:2号塘", "65")
    assert "2号塘: Oxygen must be" in said(refused) and 'value="24.5℃"' in refused.text
    assert "renamed or removed" in said(client.post("/ponds/readings", data=form | {"water_c:3号塘": "20"}))
    assert "at least one" in said(client.post("/ponds/readings", data={"water_c": " "}))
    assert db.read_bytes() == before
    for _ in range(2):
        assert "Readings: 5. Ponds: 3" in said(client.post("/ponds/readings", data=form, follow_redirects=True))
    assert [todays(db, name) for name in NAMES] == [
        [("water_c", 24.5, None), ("leftover_percent", 0, None)],
        [("water_c", 26, None)],
        [("water_c", 24.5, None), ("oxygen_mg_l", 6, None)],
    ]


def test_a_renamed_pond_keeps_its_record_dock_and_feedings(db, client):
    with editing(db) as connection:
        set_dock(connection, ODD, (31.6, 119.7))
    before = status_of(db)
    refused = client.post("/ponds/rename", data={"name": ODD, "new_name": "2号塘"})
    assert "has that name already" in said(refused) and 'value="2号塘"' in refused.text
    for _ in range(2):
        page = client.post("/ponds/rename", data={"name": ODD, "new_name": " 东塘 "}, follow_redirects=True)
        assert (page.status_code, page.request.args["pond"]) == (200, "东塘")
    after = status_of(db, "东塘")
    assert (after.entries, after.last_fed_s) == (before.entries, before.last_fed_s)
    assert read_farm(db).docks == {"东塘": (31.6, 119.7)}


def boundaries(names):
    waters = (PLANE.in_degrees(shapely.box(500 + 50 * n, 0, 540 + 50 * n, 50)) for n in range(len(names)))
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shapely.geometry.mapping(water)}
        for name, water in zip(names, waters, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def test_every_pond_of_a_file_is_imported_once(db, client):
    def send(*names):
        return client.post("/ponds/import", data={"boundary": (io.BytesIO(boundaries(names)), "farm.geojson")})

    refused = send("East", "2号塘")
    assert refused.status_code == 422 and "crabmap-" not in said(refused)
    assert "Added: 2. Are these the areas you know? East: 3.0 mu West: 3.0 mu" in said(send("East", "West"))
    assert "Already there: 2" in said(send("East", "West"))
    assert len(read_farm(db).index.ponds) == 5
    assert "Choose a file" in said(client.post("/ponds/import"))


def rates(*rows):
    return {"rates_columns": len(rows[0]), "rates": [cell for row in rows for cell in row]}


def test_the_rates_are_edited_loaded_and_restored(db, client):
    def save(form):
        return client.post("/ponds/rations/rates", data=form, follow_redirects=True)

    usual_kg = status_of(db).ration.day_kg
    assert at_fault(save(rates(["", "10", "50"], ["10", "2", "2,5"]))) == ("rates", "2,5")
    assert "weight twice" in said(save(rates(["", "50", "1两"], ["10", "2", "2"])))
    assert save(rates(["", ""], ["", ""])).status_code == 422
    save(rates(["", "1两", "", "10"], ["30", "1", "", "2%"], ["", "", "", ""], ["10", "3", "", "4"]))
    table = read_farm(db).rules.own_rates
    assert [each.tolist() for each in vars(table).values()] == [[10, 30], [10, 50], [[4, 3], [2, 1]]]
    refused = save({"table": (io.BytesIO(b"c,50\n10,x\n20,3"), "mine.csv")})
    assert "table.csv line 2" in said(refused) and "crabmap-" not in said(refused)
    save({"table": (io.BytesIO("水温,10克,50克\n10,9,9\n30,9,9\n".encode("gbk")), "表.csv")})
    assert "x 9% =" in said(client.get("/pond", query_string={"pond": ODD}))
    assert "rough guide" in said(save({"built_in": ""}))
    assert status_of(db).ration.day_kg == usual_kg


def test_the_cuts_are_edited_and_restored(db, client):
    def save(oxygen):
        form = {f"{kind.value}_columns": 2 for kind in USUAL_CUTS} | {"oxygen_mg_l": oxygen}
        return client.post("/ponds/rations/cuts", data=form, follow_redirects=True)

    assert at_fault(save(["7", "50", "3", ""])) == ("oxygen_mg_l", "")
    assert "cannot get more feed" in said(save(["7", "50", "3", "80"]))
    save(["7", "50", "", ""])
    assert read_farm(db).rules.cuts == {OXYGEN: [(7, 50)], EntryKind.MOULTING_PERCENT: [], LEFTOVER: []}
    enter(client, {"value": "6"}, kind="oxygen_mg_l")
    assert "x 50% =" in said(client.get("/pond", query_string={"pond": ODD}))
    client.post("/ponds/rations/cuts", data={"built_in": ""})
    assert read_farm(db).rules.own_cuts is None


def test_a_faulty_table_beside_the_store_can_be_mended_on_the_page(db, client):
    (db.parent / "ration.csv").write_text("nonsense")
    assert "ration.csv needs a heading" in said(client.get("/ponds", follow_redirects=True))
    client.post("/ponds/rations/rates", data=rates(["", "50"], ["10", "2"], ["30", "2"]))
    assert client.get("/ponds").status_code == 200


@pytest.mark.parametrize(
    ("method", "url", "form", "status"),
    [
        ("GET", "/pond", None, 400),
        ("GET", "/pond?pond=none", None, 422),
        ("GET", "/pond/entry?pond=2号塘&kind=none", None, 404),
        ("POST", "/ponds/rename", {"name": "none", "new_name": "other"}, 422),
        ("POST", "/ponds/readings?pond=2号塘", {"water_c": "20", "day": "soon"}, 422),
        ("POST", "/ponds/rations/rates", {"rates_columns": "3", "rates": ["", "1"]}, 400),
        ("POST", "/ponds/rations/cuts", {}, 400),
    ],
)
def test_a_request_from_a_stale_or_broken_page_is_refused(client, method, url, form, status):
    assert client.open(url, method=method, data=form).status_code == status

"""The page on a laptop, with only a store."""

import html
import io
import json
import re
import sys
import zipfile

import pytest
import shapely

from crabcore.codes import Code
from crabcore.errors import Problem
from crabmap import read_map
from crabmap.serve.explanations import FINDINGS
from crabmap.serve.messages import page_translator
from crabmap.wiring import feeding
from edge.feeding.ledger import FeedAccount, FeedingFolder
from maps.baiting.plan import Plan
from maps.records import Gap, GapCause
from tests.support.farm import DAY_S, geojson, murky_farm, placed_gap
from tests.support.loop_server import STATUS, loop_server
from tests.support.stores import PLANE, START_S, lane, store
from tests.support.warp import WarpedBoat
from tests.support.wire import settings_file

POND = "<b>二号塘"


def said(response):
    """The words that a person sees."""
    main = re.search(r"</header>(.*)</main>", response.text, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


def links(response, start):
    return [html.unescape(each) for each in re.findall(rf'href="({re.escape(start)}[^"]*)"', response.text)]


def test_every_finding_and_gap_has_words_in_both_languages():
    codes = list(Code)
    assert set(FINDINGS) == set(codes[1 : codes.index(Code.UPLOAD_FAILED) + 1])
    assert {cause.value for cause in GapCause} <= set(page_translator("zh").all)


def test_the_language_follows_the_phone_until_it_is_chosen(db, visit):
    client = visit(db, language="zh-TW,en;q=0.5")
    assert "添加池塘" in said(client.get("/ponds"))
    client.get("/maps?lang=en")
    assert "Add a pond" in said(client.get("/ponds"))


def test_from_the_list_of_days_to_a_saved_map(db, visit):
    client = visit(db)
    days = client.get("/", follow_redirects=True)
    assert (days.request.path, links(days, "/")[-3:]) == ("/maps", ["/maps", "/feed", "/ponds"])
    assert re.findall(r"Night of (\S+) Map of (\S+)", said(days)) == [("2026-06-02", POND), ("2026-06-01", POND)]
    summary = client.get(links(days, "/map?")[1])
    assert "<b>二" not in days.text + summary.text
    assert "Not checked" in said(summary)
    saved = {link: client.get(link) for link in links(summary, "/map/file") if re.search(r"\.(json|csv|html)", link)}
    assert {each.status_code for each in saved.values()} == {200}
    table = next(each for link, each in saved.items() if ".json" in link)
    assert table.json["total"] == read_map(db, last_day="2026-06-01", trend=False).summary()["total"]
    assert table.headers["Content-Disposition"].endswith("b-%E4%BA%8C%E5%8F%B7%E5%A1%98-map-2026-06-01.json")


def test_the_map_says_how_well_it_saw_and_a_murky_night_says_why(visit, tmp_path):
    client = visit(db := murky_farm(tmp_path, ("<i>mine.onnx", False)), language="zh")
    summary = client.get("/map")
    assert "<i>mine" not in summary.text
    assert "<i>mine.onnx (00000000)，非入门模型" in said(summary)
    assert re.findall(r'<path class="seen_(\w+)"', summary.text) == ["well", "partly", "poorly", "hardly"]
    store(db, [placed_gap(GapCause.TOO_SMALL, START_S + DAY_S, 7, 0, 60)], ("slim", True))
    draft = client.post("/feed", data={"pond": "A", "ration_kg": 2, "accept_stale": 1}, follow_redirects=True)
    for page in (client.get("/map"), draft):
        assert said(page).count("主要原因：螃蟹在画面中太小。请放低摄像头") == 1


def test_a_trip_is_left_out_and_counted_again(db, visit):
    client, (survey_id, _) = visit(db), store(db, lane(range(30), east_m=50, start_s=START_S + 5 * 86_400))
    for excluded, day in (("yes", "2026-06-02"), ("no", "2026-06-06")):
        days = client.post("/trip", data={"id": survey_id, "excluded": excluded}, follow_redirects=True)
        assert ("Left out of maps" in said(days)) == (excluded == "yes")
        assert f"{day}; trips: 1" in said(client.get("/map"))


def test_a_pond_from_a_lap(db, visit):
    ring = shapely.box(100, 0, 140, 50).exterior
    places = [PLANE.lat_lon(*ring.interpolate(metres % 180).coords[0]) for metres in range(0, 192, 2)]
    gaps = [Gap("port", START_S + n, START_S + n + 1, GapCause.WEED, *each, *each) for n, each in enumerate(places)]
    form = {"name": "East", "source": "lap", "survey": store(db, gaps)[0], "bank_m": "２"}  # noqa: RUF001
    assert "Added East, of 3.6 mu" in said((client := visit(db)).post("/ponds", data=form, follow_redirects=True))
    assert "Removed East" in said(client.post("/ponds/remove", data={"name": "East"}, follow_redirects=True))


def test_an_uploads_name_is_not_a_path(db, visit, tmp_path):
    water = geojson(tmp_path / "water.geojson", shapely.box(100, 0, 140, 50)).read_bytes()
    form = {"name": "East", "boundary": (io.BytesIO(water), f"../../../..{tmp_path}/planted.geojson")}
    assert "Added East, of 3.0 mu" in said(visit(db).post("/ponds", data=form, follow_redirects=True))
    assert not (tmp_path / "planted.geojson").exists()


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("suffix", [".shp", ".zip"])
def test_an_upload_cannot_have_another_file_read(db, visit, tmp_path, suffix):
    private = geojson(tmp_path / "private.geojson", shapely.box(100, 0, 140, 50))
    source = f'<OGRVRTLayer name="private"><SrcDataSource>{private}</SrcDataSource></OGRVRTLayer>'
    content = f"<OGRVRTDataSource>{source}</OGRVRTDataSource>".encode()
    upload = io.BytesIO(zipped("a.shp", content) if suffix == ".zip" else content), f"a{suffix}"
    assert "cannot be read as a Shapefile" in said(visit(db).post("/ponds", data={"name": "East", "boundary": upload}))


SQUARE = "31.62,119.742\n31.621,119.742\n31.621,119.743\n31.62,119.743"
CROSSED = "31.62,119.742\n31.621,119.743\n31.621,119.742\n31.62,119.743"


@pytest.mark.parametrize(
    ("path", "form", "words"),
    [
        ("/ponds", {"name": POND, "boundary": (SQUARE, "a.csv")}, "已有同名"),
        ("/ponds", {"name": " ", "boundary": (SQUARE, "a.csv")}, "池塘名称"),
        ("/ponds", {"name": "East"}, "请选择"),
        ("/ponds", {"name": "East", "boundary": (SQUARE, "a.jpg")}, "不能用作边界"),
        ("/ponds", {"name": "East", "boundary": (CROSSED, "a.csv")}, "边界有交叉"),
        ("/ponds", {"name": "East", "boundary": ("{", "a.geojson")}, "无法使用这个边界。 boundary.geojson 不是"),
        ("/ponds", {"name": "East", "source": "lap", "bank_m": "-1"}, "离岸距离"),
        ("/feed", {"pond": POND, "ration_kg": "1,200"}, "请输入数字"),
        ("/feed", {"pond": POND, "ration_kg": "nan"}, "请输入数字"),
        ("/feed", {"pond": POND, "ration_kg": "0"}, "须大于 0"),
        ("/feed", {"pond": POND, "ration_kg": "99999"}, "太多"),
        ("/feed", {"pond": "West", "ration_kg": "10"}, "没有这个池塘"),
    ],
)
def test_a_refusal_is_in_the_farmers_language_and_changes_nothing(db, visit, path, form, words):
    before = db.read_bytes()
    form = {name: (io.BytesIO(v[0].encode()), v[1]) if isinstance(v, tuple) else v for name, v in form.items()}
    response = visit(db, language="zh").post(path, data=form)
    assert response.status_code == 422
    assert words in said(response)
    assert db.read_bytes() == before


def test_an_old_map_is_followed_when_asked_and_a_laptop_only_saves_the_plan(db, visit, monkeypatch):
    monkeypatch.setattr("time.time", lambda: START_S + 30 * 86_400)
    client, form = visit(db), {"pond": POND, "ration_kg": "12。5"}
    draft = client.post("/feed", data=form | {"accept_stale": "on"}, follow_redirects=True)
    plan = Plan.from_json(client.get(f"{draft.request.path}/file?as=.json").data)
    assert (plan.ration_kg, plan.map_stale) == (12.5, True)
    assert "Use this plan" not in said(draft)
    assert client.post(draft.request.path).status_code == 404
    assert feeding.current(db) is None
    assert "no longer held" in said(visit(db).get(draft.request.path))


def test_a_boat_that_has_no_store_yet(visit, tmp_path):
    (config := tmp_path / "boat.toml").write_text('[[camera]]\nname = "port"\nhfov_deg = 70\n')
    client = visit(tmp_path / "crabs.db", config)
    expected = {"/": "not counting", "/maps": "no trip yet", "/map": "no trip yet", "/feed": "Add a pond"}
    assert {path: words for path, words in expected.items() if words in said(client.get(path))} == expected
    assert client.get("/camera/raw?name=port").status_code == 204
    assert not (tmp_path / "crabs.db").exists()


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"reply": {"crab": True}}, 200),
        ({"reply": {}}, 422),
        ({"reply": {"crab": "maybe"}}, 400),
        ({"reply": {"missed_xyxy": [[0, 0, 9, 9]] * 51}}, 400),
        ({"reply": {"crab": True}, "effort_seq": 2**63}, 400),
    ],
)
def test_only_a_sound_answer_is_stored(db, visit, changes, status):
    client = visit(db)
    asked = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', client.get("/check").text)[1])["questions"]
    assert client.post("/check/answer", json=asked[0] | changes).status_code == status
    assert read_map(db, trend=False).check.sightings == (status == 200)


def test_a_missing_extra_is_no_error_500(db, visit, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    response = visit(db, language="zh").post("/ponds", data={"name": "B", "boundary": (io.BytesIO(b"PK"), "pond.zip")})
    assert response.status_code == 422 and "缺少处理这种文件的软件" in said(response)


def test_a_second_plan_is_asked_about_and_the_rest_is_offered(db, visit, monkeypatch):
    monkeypatch.setattr("time.time", lambda: START_S + 2 * 86_400)
    client = visit(db, settings_file(db.parent))
    first, second = (client.post("/feed", data={"pond": POND, "ration_kg": kg}).location for kg in (12, 10))
    client.post(first)
    assert "has not finished the plan" in said(client.post(second)) and feeding.current(db).ration_kg == 12
    assert "is given up" in client.post(second, data={"choice": "replace"}, follow_redirects=True).text

    folder, current = FeedingFolder(db), feeding.current(db)
    folder.save_ledger(
        current, folder.ledger(current).model_copy(update={"real": FeedAccount(drawn_kg=4, fed_m=[(0, 90)])})
    )
    client.post("/feed/stop")
    client = visit(db, db.parent / "boat.toml")  # as after a restart, with no drafts
    assert "Give the rest: 6.0 kg" in said(client.get("/feed"))
    assert "with 6.0 kg to feed" in client.post(second, data={"choice": "rest"}, follow_redirects=True).text


@pytest.mark.parametrize(("language", "words"), [("en", "Lower the camera to 0.35 m"), ("zh", "离池底 0.35 米以内")])
def test_murky_water_is_said_with_the_height_that_would_do(db, visit, monkeypatch, tmp_path, language, words):
    with WarpedBoat(tmp_path / "boat", frames=[]) as warped:
        status = warped.run_until(3).status()
    camera = status.cameras[0].model_copy(update={"better_height_m": 0.35})
    problems = {"water port": Problem(Code.WATER_MURKY, "too murky")}
    status = status.model_copy(update={"cameras": (camera,), "problems": problems})
    monkeypatch.setattr("crabmap.serve.boat.recent_status", lambda: status)
    assert words in visit(db, language=language).get("/live").json["html"]


def test_a_running_loops_problems_reach_the_page_in_chinese(db, visit):
    with loop_server(db.parent, STATUS):
        client = visit(db, language="zh")
        live = client.get("/live").json
        assert client.get("/feed").status_code == 200
    assert (live["cameras"], live["planned"]) == (["port"], True)
    assert "请检查补光灯和镜头盖" in live["html"] and "lens cap" not in live["html"]
    assert "东塘：已投 3.0 公斤，共 12 公斤" in live["plan"]

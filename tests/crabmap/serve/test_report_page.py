"""The farm's report on the page."""

from crabmap.wiring.report import write_report
from tests.crabmap.serve.test_screens import POND, links, said


def test_the_report_is_read_and_downloaded_in_the_farmers_language(db, visit, tmp_path):
    client = visit(db, language="zh")
    page = client.get("/report", query_string={"pond": POND, "from": "2026-06-02"})
    assert ("可见密度" in said(page), "<b>二" in page.text) == (True, False)
    html, pdf, table = (client.get(link) for link in links(page, "/report/file"))
    assert (html.data[:9], pdf.data[:4]) == (b"<!doctype", b"%PDF")
    assert table.headers["Content-Disposition"].endswith("report-2026-06-02-2026-06-02.csv")
    write_report(db, tmp_path / "own.csv", first_day="2026-06-02", language="zh")
    assert table.data == (tmp_path / "own.csv").read_bytes()


def test_a_refusal_keeps_the_form(db, visit):
    page = visit(db).get("/report?from=2030-01-01")
    assert (page.status_code, 'value="2030-01-01"' in page.text) == (422, True)
    assert "the data run from 2026-06-01 to 2026-06-02" in said(page)
    assert visit(db).get("/report/file?as=.db").status_code == 404


def test_a_boat_with_no_store_has_no_report_and_no_nights(visit, tmp_path):
    (config := tmp_path / "boat.toml").write_text('[[camera]]\nname = "port"\nhfov_deg = 70\n')
    client = visit(tmp_path / "crabs.db", config)
    assert "no pond to report on" in said(client.get("/report"))
    assert "Add a pond" in said(client.get("/nights"))
    assert client.get("/maps/file").status_code == 422

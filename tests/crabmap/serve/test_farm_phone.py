"""Keeping a farm's record in Chromium, at a phone's size."""

from maps.farm.status import read_farm
from maps.store.database import writing
from maps.store.entries import EntryKind
from tests.crabmap.serve.test_farm import ODD, boundaries
from tests.support.served import fits, phone, served


def test_from_an_empty_store_to_a_ration(browser, tmp_path):
    with writing(db := tmp_path / "crabs.db"):
        pass
    (file := tmp_path / "farm.geojson").write_bytes(boundaries([*(f"{n}号塘" for n in range(1, 13)), ODD]))
    with served(db) as server, phone(browser, server.url, "zh-CN") as page:
        page.on("dialog", lambda dialog: dialog.accept())
        page.tap("nav >> text=池塘")
        page.tap("#importing > summary")
        page.set_input_files("#import [type=file]", file)
        page.tap("#import button")
        page.tap("text=全部池塘")
        page.wait_for_selector("#farm")
        assert fits(page)

        page.tap("text=今日巡塘")
        page.wait_for_load_state()
        page.fill("[name=water_c]", "24")
        page.fill("[name='oxygen_mg_l:11号塘']", "8")
        page.keyboard.press("Enter")
        page.keyboard.type("3.5")
        page.reload()  # which loses nothing
        assert page.get_attribute("[name='water_c:12号塘']", "placeholder") == "24" and fits(page)
        page.tap("text=保存巡塘记录")
        page.wait_for_load_state()

        page.tap("text=今日巡塘")
        page.wait_for_load_state()
        assert page.input_value("[name=water_c]") == ""
        page.go_back()

        page.tap(".farm-map a:has(.label)[href*='=12%']")
        page.tap("#kinds >> text=放养")
        page.wait_for_load_state()
        page.fill("[name=value]", "2万")
        posts = []
        page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
        page.route("**/pond/entry*", lambda route: (page.wait_for_timeout(200), route.continue_()), times=1)
        page.eval_on_selector("#entry button", "button => { button.click(); setTimeout(() => button.click(), 50); }")
        page.wait_for_selector("#record >> text=20,000")
        assert len(posts) == 1
        page.tap("#kinds >> text=抽样称重")
        page.fill("[name=weights]", "0.9 1 1.1")
        page.select_option("[name=unit]", "两")
        page.tap("#entry button")
        assert page.inner_text("#ration .numbers b") == "35.0" and fits(page)  # 1,000 kg x 5% x 70% for the oxygen

        page.tap("#record .entry:has-text('3.5')")
        page.fill("[name=value]", "5.3")
        page.tap("#entry button")
        assert page.inner_text("#ration .numbers b") == "50.0"
        page.tap("#record .entry:has-text('5.3')")
        page.tap("text=删除这条记录")

        page.tap("text=投饵量计算表")
        page.wait_for_load_state()
        page.tap("#rates tfoot button")
        page.tap("#rates tbody button")
        page.tap("#rates >> text=加一列")
        page.keyboard.type("200")
        for box in page.locator("#rates tbody td:nth-last-child(2) input").all():
            box.fill("1")
        assert fits(page)
        page.tap("text=保存投饵率")
        page.wait_for_load_state()
        page.tap("#oxygen_mg_l >> text=加一行")
        page.keyboard.type("6")
        page.keyboard.press("Tab")
        page.keyboard.type("95")
        page.tap("text=保存减料表")
        page.wait_for_selector("text=减料表已保存")

    book = read_farm(db)
    assert [entry.kind.value for entry in book.records["12号塘"]] == ["stocked", "weight_g", "water_c"]
    assert len(book.records) == 13
    assert (book.rules.rates.weights_g.tolist(), book.rules.rates.waters_c[0]) == ([50, 100, 150, 200], 6)
    assert book.rules.cuts[EntryKind.OXYGEN_MG_L][0] == (6, 95)

"""Who gets in. Most of it is asked of a real server that listens on every address."""

import io
import re
import socket
import stat
import uuid
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
from werkzeug.security import check_password_hash

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabmap.cli import page
from crabmap.serve.access import MAX_REQUEST_BYTES, AccessPolicy
from crabmap.serve.app import make_app
from crabmap.serve.password import password_path, read_password, set_password
from crabmap.serve.server import address_of, needs_password, serve
from crabmap.serve.state import AppState
from tests.support.served import served

PASSWORD = "大闸蟹 is 8 legs"
CAMERA_PASSWORD = "s3cret-Crab"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder := tmp_path_factory.mktemp("home")))
        set_password(PASSWORD)
        yield folder


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))


class Visitor:
    """It sends paths and headers just as they are given."""

    def __init__(self, port):
        self._port, self._cookie = port, ""
        self.token = re.search(r'name="csrf_token" value="(.*?)"', self.ask("GET", "/login")[1])[1]

    def ask(self, method, path, form=None, **headers):
        headers = {"Cookie": self._cookie, "Content-Type": "application/x-www-form-urlencoded"} | headers
        with closing(HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request(method, path, form and urlencode(form), headers)
            self.last = connection.getresponse()
            self._cookie = self.last.getheader("Set-Cookie", self._cookie).partition(";")[0]
            return self.last.status, self.last.read().decode(errors="replace")


@pytest.fixture(scope="module")
def server(farm_folder, home):
    with served(farm_folder / "crabs.db", "--host", "0.0.0.0", home=home) as process:
        yield process


@pytest.fixture(scope="module")
def farmer(server):
    visitor = Visitor(server.port)
    assert visitor.ask("POST", "/login", {"password": PASSWORD, "csrf_token": visitor.token})[0] == 303
    return visitor


def test_every_route_but_the_login_refuses_a_stranger(server, farmer, farm_folder):
    routes, stranger, asked = (
        make_app(AppState(farm_folder / "crabs.db"), AccessPolicy([], 0, True)).url_map,
        Visitor(server.port),
        0,
    )
    values = {"plan_id": uuid.uuid4(), "kind": "raw", "name": "page"}
    for rule in (rule for rule in routes.iter_rules() if rule.endpoint != "login"):
        path = routes.bind("").build(rule.endpoint, {name: values[name] for name in rule.arguments})
        for method in rule.methods:
            status, text = stranger.ask(method, path, {"csrf_token": stranger.token})
            assert (status, stranger.last.getheader("Location")) == (
                (302, "/login") if method == "GET" else (401, None)
            )
            assert "二号塘" not in text
            asked += 1
    assert asked > 50
    assert "二号塘" in farmer.ask("GET", "/ponds")[1]


@pytest.mark.parametrize("host", ["crabs.example", "127.0.0.1.example", "192.0.2.7", "localhost@crabs.example", ""])
def test_a_wrong_host_is_refused(farmer, host):
    assert [farmer.ask("GET", path, Host=host)[0] for path in ("/ponds", "/login")] == [400, 400]
    assert farmer.ask("GET", "/ponds", Host="localhost:8080")[0] == 200


def test_a_cross_site_post_is_refused(server, farmer):
    """Another site can have the farmer's browser send the cookie, and can get a token of its own."""
    for token in ("", Visitor(server.port).token):
        form = {"name": "<b>二号塘", "csrf_token": token}
        assert farmer.ask("POST", "/ponds/remove", form, Origin="http://crabs.example")[0] == 400
    assert "二号塘" in farmer.ask("GET", "/ponds")[1]
    headers = [farmer.last.getheader(name) for name in ("X-Frame-Options", "Cross-Origin-Resource-Policy")]
    assert headers == ["DENY", "same-origin"]


@pytest.mark.parametrize(
    "path",
    [
        "/../crabs.db",
        "/%2e%2e/crabs.db",
        "/..%2fpage.js",
        "/camera/../../crabs.db",
        "/map/file?as=/../crabs.db",
        "/base.html",
    ],
)
def test_no_path_leads_to_a_file(farmer, path):
    assert farmer.ask("GET", path)[0] == 404


def test_an_oversized_upload_is_refused_before_it_is_sent(farmer):
    assert farmer.ask("POST", "/ponds", **{"Content-Length": str(MAX_REQUEST_BYTES + 1)})[0] == 413


def test_attempts_are_limited_for_each_address_and_for_all(db, visit, own_home, monkeypatch):
    set_password(PASSWORD)
    monkeypatch.setattr("crabmap.serve.access.check_password_hash", lambda hash, text: text == PASSWORD)  # for speed
    client = visit(db, locked=True)

    def attempt(password, address):
        return client.post("/login", data={"password": password}, environ_base={"REMOTE_ADDR": address}).status_code

    assert [attempt("guess", "192.0.2.1") for _ in range(6)] == [401] * 5 + [429]
    assert attempt(PASSWORD, "192.0.2.1") == 429
    assert {attempt("guess", "192.0.2.1") for _ in range(100)} == {429}
    assert attempt(PASSWORD, "192.0.2.2") == 303  # one address cannot lock the others out
    statuses = [attempt("guess", f"198.51.100.{each}") for each in range(100)]
    assert statuses == [401] * 94 + [429] * 6


def test_a_new_password_and_logging_out_each_end_a_session(db, visit, own_home):
    set_password(PASSWORD)
    client = visit(db, locked=True)
    assert client.post("/login", data={"password": PASSWORD.upper()}).status_code == 401
    for leave in (lambda: client.post("/logout"), lambda: set_password(PASSWORD)):
        cookie = client.post("/login", data={"password": PASSWORD}).headers["Set-Cookie"]
        assert "HttpOnly" in cookie
        assert "Expires" not in cookie  # a phone would drop one that a boat's clock had dated 1970
        assert client.get("/ponds").status_code == 200
        leave()
        assert client.get("/ponds").status_code == 302


def test_the_password_is_kept_as_a_private_hash(own_home, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"1234567\n{PASSWORD}\r\n"))
    with pytest.raises(CrabmapError, match="8 to 200"):
        page.password()
    assert not password_path().exists()
    page.password()
    assert check_password_hash(read_password().hash, PASSWORD)
    assert stat.S_IMODE(password_path().stat().st_mode) == 0o600
    assert PASSWORD not in password_path().read_text(encoding="utf-8")
    password_path().write_text("{")
    with pytest.raises(CrabmapError, match="damaged"):
        read_password()
    password_path().write_text('{"format_version": 2, "passkeys": []}')
    with pytest.raises(CrabmapError, match="format 2, from a newer crabmap") as caught:
        read_password()
    assert caught.value.code == Code.FORMAT_NEWER


def test_it_does_not_listen_beyond_loopback_with_no_password(db, own_home):
    with pytest.raises(CrabmapError, match="crabmap password"):
        page.serve(db, port=0, host="0.0.0.0")
    asked = [("localhost", []), ("127.0.0.1", ["boat.example"]), ("10.42.0.1", [])]
    assert [needs_password(address_of(host), names) for host, names in asked] == [False, True, True]


def test_what_it_cannot_start_with(db, tmp_path):
    with pytest.raises(CrabmapError, match="no store at"):
        AppState(tmp_path / "mistyped.db")
    with pytest.raises(CrabmapError, match="IPv4"):
        address_of("boat")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CrabmapError, match="already in use"):
        serve(AppState(db), address_of("localhost"), taken.getsockname()[1], [], print)


@pytest.mark.parametrize("mistake", ['hfov_deg = "{}"', "hfov_deg = {}", "sorce = '{}'"])
def test_a_mistake_in_the_settings_is_shown_without_the_cameras_password(db, visit, tmp_path, mistake):
    url = f"rtsp://admin:{CAMERA_PASSWORD}@camera.invalid/"
    (config := tmp_path / "boat.toml").write_text(f'[[camera]]\nname = "port"\nsource = "{url}"\n{mistake.format(url)}')
    text = visit(db, config).get("/").text
    assert "They have a mistake" in text
    assert CAMERA_PASSWORD not in text

import re
import shutil

import pytest
from jinja2 import FileSystemBytecodeCache

from crabmap.serve.access import AccessPolicy
from crabmap.serve.app import make_app
from crabmap.serve.state import AppState
from tests.support.farm import small_farm


@pytest.fixture(scope="session")
def farm_folder(tmp_path_factory):
    """Do not change its files."""
    return small_farm(tmp_path_factory.mktemp("farm"), ["<b>二号塘"]).parent


@pytest.fixture
def db(farm_folder, tmp_path):
    return shutil.copy(farm_folder / "crabs.db", tmp_path / "crabs.db")


@pytest.fixture(scope="session")
def visit(tmp_path_factory):
    """Makes a client of the page that posts with its token, as the page's own forms do."""
    compiled = FileSystemBytecodeCache(str(tmp_path_factory.mktemp("templates")))  # most of a new app's time

    def client_of(db, config=None, locked=False, language="en"):
        app = make_app(AppState(db, config), AccessPolicy(["localhost"], 80, locked))
        app.jinja_env.bytecode_cache, client = compiled, app.test_client()
        client.environ_base["HTTP_ACCEPT_LANGUAGE"] = language
        text = client.get("/ponds", follow_redirects=True).text
        client.environ_base["HTTP_X_CSRFTOKEN"] = re.search(r'name="csrf_token" value="(.*?)"', text)[1]
        return client

    return client_of

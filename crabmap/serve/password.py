"""The page's password, which is kept as a hash in the user's own settings folder."""

import secrets
from pathlib import Path

from pydantic import BaseModel, ValidationError
from typer import get_app_dir
from werkzeug.security import generate_password_hash

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import atomic_path
from crabcore.translation import tr
from crabcore.versions import refuse_newer

MIN_LENGTH = 8
MAX_LENGTH = 200
_FORMAT_VERSION = 1


class StoredPassword(BaseModel):
    """The password's file: its hash, and what the sessions depend on."""

    format_version: int = _FORMAT_VERSION
    hash: str
    secret: str
    """Signs the sessions, so that they outlast a restart."""
    edition: str
    """A session holds this, and so ends when the password is set again."""


def password_path() -> Path:
    return Path(get_app_dir("crabmap")) / "page-password.json"


def set_password(text: str) -> None:
    if not MIN_LENGTH <= len(text) <= MAX_LENGTH:
        message = tr("the password must have {low} to {high} characters", low=MIN_LENGTH, high=MAX_LENGTH)
        raise CrabmapError(Code.PASSWORD_INVALID, message)
    password = StoredPassword(
        hash=generate_password_hash(text), secret=secrets.token_hex(), edition=secrets.token_hex(8)
    )
    with atomic_path(password_path()) as scratch:
        scratch.write_text(password.model_dump_json(), encoding="utf-8")
        scratch.chmod(0o600)


def read_password() -> StoredPassword:
    path = password_path()
    try:
        content = path.read_bytes()
        refuse_newer(content, _FORMAT_VERSION, tr("{path} is a password file", path=path))
        return StoredPassword.model_validate_json(content)
    except FileNotFoundError:
        message = tr("other devices may reach the page only with a password; run `crabmap password`")
        raise CrabmapError(Code.PASSWORD_INVALID, message) from None
    except ValidationError:
        message = tr("{path} is damaged; run `crabmap password` again", path=path)
        raise CrabmapError(Code.PASSWORD_INVALID, message) from None

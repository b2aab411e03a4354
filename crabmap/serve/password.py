"""The page's password, which is kept as a hash in the user's own settings folder."""

import secrets
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError
from typer import get_app_dir
from werkzeug.security import generate_password_hash

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import atomic_path
from crabcore.translation import tr

LEAST_LENGTH = 8
MOST_LENGTH = 200


class StoredPassword(BaseModel):
    format_version: Literal[1] = 1
    hash: str
    secret: str
    """Signs the sessions, so that they outlast a restart."""
    edition: str
    """A session holds this, and so ends when the password is set again."""


def password_path() -> Path:
    return Path(get_app_dir("crabmap")) / "page-password.json"


def set_password(text: str) -> None:
    if not LEAST_LENGTH <= len(text) <= MOST_LENGTH:
        raise CrabmapError(
            Code.PASSWORD_INVALID,
            tr(
                "the password must have {least_length} to {most_length} characters",
                least_length=LEAST_LENGTH,
                most_length=MOST_LENGTH,
            ),
        )
    password = StoredPassword(
        hash=generate_password_hash(text), secret=secrets.token_hex(), edition=secrets.token_hex(8)
    )
    with atomic_path(password_path()) as scratch:
        scratch.write_text(password.model_dump_json(), encoding="utf-8")
        scratch.chmod(0o600)


def read_password() -> StoredPassword:
    try:
        return StoredPassword.model_validate_json(password_path().read_bytes())
    except FileNotFoundError:
        raise CrabmapError(
            Code.PASSWORD_INVALID, tr("other devices may reach the page only with a password; run `crabmap password`")
        ) from None
    except ValidationError:
        raise CrabmapError(
            Code.PASSWORD_INVALID,
            tr(
                "{password_path} is damaged, or from a newer crabmap; run `crabmap password` again",
                password_path=password_path(),
            ),
        ) from None

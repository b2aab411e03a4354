"""Where a store is: a SQLite file, or a PostgreSQL database."""

import hashlib
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr

Db = str | os.PathLike[str]
"""A path or a URL, as the user gave it."""


@dataclass(frozen=True, repr=False)
class StoreLocation:
    """The address of a store. As text, it never shows a password."""

    url: URL
    path: Path | None
    """None for a server."""

    @classmethod
    def of(cls, db: Db) -> "StoreLocation":
        text = os.fspath(db)
        if not re.match(r"[\w+]{2,}:[/\\]", text):
            return cls(URL.create("sqlite", database=str(Path(text).absolute())), Path(text))
        # No message repeats the text, since it may hold a password.
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name().lower() not in ("postgresql", "postgres") or "@" in (url.host or ""):
            message = tr(
                "the store must be a file's path, or a URL such as postgresql://user@host/database "
                "(in a password, write @ as %40)"
            )
            raise CrabmapError(Code.OPTION_INVALID, message)
        return cls(url.set(drivername="postgresql+psycopg"), None)

    @property
    def scratch_folder(self) -> Path:
        return self.path.parent if self.path else Path(tempfile.gettempdir())

    @property
    def cache_path(self) -> Path:
        """Where summaries of it are kept. A server's are in the user's own cache folder."""
        if self.path:
            return self.path.with_name(f"{self.path.name}.cache")
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return folder / "crabmap" / f"{hashlib.sha256(str(self).encode()).hexdigest()[:16]}.cache"

    def __str__(self) -> str:
        return str(self.path or f"postgresql://{self.url.host or ''}/{self.url.database or ''}")

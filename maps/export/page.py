"""A result as one HTML file, which has both languages inside it and needs no network."""

import base64
import hashlib
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from markupsafe import Markup

from crabcore.files import write_text
from crabcore.page import render_page
from crabcore.translation import LANGUAGES, Translator
from maps.export import palette


def write_bilingual_page(
    path: Path,
    template: str,
    language: str | None,
    translator_for: Callable[[str], Translator],
    script_names: Sequence[str],
    **values: Any,
) -> None:
    """Render a template that extends `bilingual.html`. With no language, the page opens in its browser's."""
    scripts = [read_asset(name) for name in script_names]
    page = render_page(
        "maps.export",
        template,
        language=language,
        says=[translator_for(each) for each in LANGUAGES],
        palette=palette,
        scripts=scripts,
        script_hashes=[as_base64(hashlib.sha256(script.encode()).digest()) for script in scripts],
        **values,
    )
    write_text(path, page)


def read_asset(name: str) -> Markup:
    """A file of the `templates` folder, to go into a page unescaped."""
    return Markup(files("maps.export").joinpath(f"templates/{name}").read_text(encoding="utf-8"))


def as_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()

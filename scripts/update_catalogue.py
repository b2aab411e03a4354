"""Bring the gettext catalogues into line with the source. New messages are left empty, for a translator to fill."""

import ast
from collections import defaultdict
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.pofile import write_po

from crabcore.translation import LANGUAGES, catalogue
from crabmap.cli import help_texts

ROOT = Path(__file__).parents[1]
PACKAGES = ("crabcore", "crabmap", "edge", "firmware_bridge", "maps")
# Babel's own header has the date, which would change the file on every run.
HEADER = """msgid ""
msgstr ""
"Project-Id-Version: crabmap\\n"
"Language: {language}\\n"
"MIME-Version: 1.0\\n"
"Content-Type: text/plain; charset=utf-8\\n"
"Content-Transfer-Encoding: 8bit\\n"

"""


def source_messages() -> dict[str, list[str]]:
    """Every English template, with the files that use it."""
    messages = defaultdict(set)
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "tr":
                messages[ast.literal_eval(node.args[0])].add(path.relative_to(ROOT).as_posix())
    for text in help_texts():
        messages[text].add("crabmap/cli")
    return {template: sorted(paths) for template, paths in messages.items()}


def update(language: str) -> int:
    """Rewrite one catalogue, and return how many of its messages have no translation."""
    known = catalogue(language)
    updated = Catalog(language)
    messages = source_messages()
    for template, paths in messages.items():
        updated.add(template, known.get(template, ""), locations=[(path, 0) for path in paths])
    with (ROOT / "crabcore" / "locale" / f"{language}.po").open("wb") as file:
        file.write(HEADER.format(language=language).encode())
        write_po(file, updated, width=120, omit_header=True, sort_by_file=True, include_lineno=False)
    return len(messages.keys() - known.keys())


if __name__ == "__main__":
    for each in LANGUAGES[1:]:
        print(f"{each}: {update(each)} messages are left to translate")

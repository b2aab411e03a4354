"""A PDF is the same whether its glyphs come from whole fonts or from their trimmed copies."""

import io
import shutil
import subprocess
from pathlib import Path

import matplotlib
import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from maps.export import trimmed_fonts
from maps.export.fonts import families_for
from maps.export.plan.messages import plan_translator
from maps.export.trimmed_fonts import with_trimmed_first

TEXT = "AV office 2 m², é 螃蟹塘（东）犇"
"""With kerning, a ligature, and a letter and a character that are not in the copies."""


def read_back(families, *command):
    memory = io.BytesIO()
    with matplotlib.rc_context({"font.family": families, "pdf.fonttype": 42}):
        figure = Figure((4, 1))
        figure.text(0.02, 0.6, TEXT)
        figure.text(0.02, 0.2, "Bold", weight="bold")
        figure.savefig(memory, format="pdf")
    return subprocess.run(command, input=memory.getvalue(), capture_output=True, check=True).stdout


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
@pytest.mark.parametrize("command", [("pdftotext", "-", "-"), ("pdftoppm", "-gray", "-")])
def test_it_looks_and_reads_the_same(command):
    families = families_for(TEXT)
    assert len(with_trimmed_first(families)) == 2 * len(families)
    assert read_back(with_trimmed_first(families), *command) == read_back(families, *command)


def test_a_chinese_plan_needs_no_whole_font():
    text = "".join(plan_translator("zh").all.values())
    families = families_for(text)
    copies = [FT2Font(font_manager.findfont(family)) for family in with_trimmed_first(families)[: len(families)]]
    assert {letter for letter in text if not any(copy.get_char_index(ord(letter)) for copy in copies)} == set()


def test_a_damaged_copy_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(matplotlib, "get_cachedir", lambda: tmp_path)
    whole = Path(font_manager.findfont("DejaVu Sans"))
    trimmed_fonts._trimmed_copy(whole).write_bytes(b"\0" * 99)
    assert FT2Font(str(trimmed_fonts._trimmed_copy(whole))).get_char_index(ord("A"))

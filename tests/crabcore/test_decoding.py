import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crabcore.decoding import decode_text

TEXTS = ["二号塘", 'name = "左舷"\r\n', "纬度,经度\n31°37′13″,119°44′26″\n", "lat,lon\n", "禁行区 𠮷"]


@pytest.mark.skipif(not shutil.which("iconv"), reason="iconv is not on PATH")
@pytest.mark.parametrize(
    ("encoding", "mark"),
    [("UTF-8", ""), ("UTF-8", "\ufeff"), ("UTF-16LE", "\ufeff"), ("UTF-16BE", "\ufeff"), ("GB18030", "")],
)
def test_text_as_iconv_encodes_it(encoding, mark):
    for text in TEXTS:
        iconv = ["iconv", "-f", "UTF-8", "-t", encoding]
        assert decode_text(subprocess.check_output(iconv, input=(mark + text).encode())) == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufeff")))
def test_utf8_is_never_taken_for_anything_else(text):
    assert decode_text(text.encode()) == text


def test_what_is_not_text_is_left_to_its_reader_in_silence(caplog):
    assert isinstance(decode_text(bytes(range(256))), str)
    assert not caplog.records


@pytest.mark.parametrize("line", ["--help", "status"])
def test_quick_commands_do_not_import_the_decoder(line, tmp_path):
    arguments = [line, "--db", "none.db"] if line == "status" else [line]
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "crabmap", *arguments], capture_output=True, text=True, cwd=tmp_path
    )
    imported = {each.rpartition("|")[2].strip() for each in ran.stderr.splitlines()}
    assert "crabmap.cli" in imported
    assert "bs4" not in imported

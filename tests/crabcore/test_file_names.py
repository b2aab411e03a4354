import unicodedata
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from crabcore.file_names import file_stems, possible_stems

PIECES = [*"aA1\uff11塘/\\.:_ -*\u202e", "..", "con", "NUL", "com1", "𠀀" * 60]
NAMES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join) | st.text(min_size=1, max_size=5)


@given(st.lists(NAMES, unique=True, max_size=8))
@example(["a/b", "a:b", "a_b", "A_B"])
def test_each_name_has_its_own_file_inside_the_folder_on_any_system(names):
    stems = file_stems(names)
    assert len({unicodedata.normalize("NFD", stem).casefold() for stem in stems.values()}) == len(names)
    for name, stem in stems.items():
        file = f"{stem}.waypoints"
        assert stem in possible_stems(name)
        assert PurePosixPath(file).parts == PureWindowsPath(file).parts == (file,)
        assert not PureWindowsPath(file).is_reserved()
        assert len(file.encode()) <= 255
        assert stem[0] not in ".-" and ".." not in file and not set(stem) & set('<>:"|?*')


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("二号塘（东）", "二号塘（东）"),
        ("No. 1.5", "No. 1.5"),
        ("../东/2", "___东_2"),
        ("Aux", "_Aux"),
        ("Control", "Control"),
    ],
)
def test_a_name_stays_recognisable(name, stem):
    assert file_stems([name]) == {name: stem}


def test_a_safe_name_keeps_its_file_when_another_would_take_it():
    stems = file_stems(["a/b", "a_b"])
    assert stems["a_b"] == "a_b"
    assert stems["a/b"].startswith("a_b-")

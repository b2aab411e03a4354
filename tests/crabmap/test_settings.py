import re

import pytest

from crabcore.errors import CrabmapError
from crabcore.translation import translate
from crabmap.settings import load_settings, template
from tests.crabmap.chinese import english_in

CLEAN = '[[camera]]\nname = "左舷"\nhfov_deg = 70\nheight_m = 0.9\n'


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "boat.toml").write_bytes(text.encode(encoding))
    return load_settings(tmp_path / "boat.toml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.replace("70", '"70"'),
        CLEAN.replace("[[camera]]", "# 船\n\n[camera]"),
    ],
)
def test_as_people_type_it(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("hfov_deg", "hfov"), "unknown setting hfov in [camera] 1; did you mean hfov_deg?"),
        (CLEAN.replace("camera", "cameras"), "unknown setting cameras; did you mean camera?"),
        (CLEAN + "confidence = 0.5", "it belongs under [detector]"),
        (CLEAN.replace("hfov_deg = 70", ""), "hfov_deg is missing in [camera] 1"),
        (CLEAN.replace("0.9", "90"), "height_m in [camera] 1: Input should be less than or equal to 5"),
        (CLEAN.replace("0.9", "nan"), "height_m"),
        (CLEAN.replace("0.9", "0,9"), "line 4"),
        (CLEAN + "Height_m = 1", "height_m twice"),
        (CLEAN * 2, "different names"),
        (CLEAN * 3, "at most 2"),
        (CLEAN.replace("0.9", '"high"'), "height_m in [camera] 1: Input should be a valid number"),
        (CLEAN.replace('舷"', "舷"), "Unterminated string (at line 2"),
        (CLEAN.replace("= 70", "70"), "Expected '=' after a key"),
        (CLEAN + "height_m = 1", "Cannot overwrite a value (at end of document)"),
        (CLEAN + "distortion = [0.1]", "distortion in [camera] 1: The list has too few items"),
        (CLEAN + "boat = 1", "it belongs above the first section"),
        ("boat = 1\n" + CLEAN, "boat: Input should be a section"),
        (CLEAN + '[boat]\nname = ""', "name in [boat]: Input should have a length of at least 1"),
        (CLEAN + "[recording]\nenabled = 7", "enabled in [recording]: Input should be true or false"),
        (CLEAN + '[feeder]\nmode = "yes"', "mode in [feeder]: Input should be 'off', 'dry-run' or 'on'"),
        (CLEAN + '[feeder]\nsource = "COM3"\n[gps]\nsource = "COM3"', "gps: [feeder] has the same source"),
        ("", "camera is missing"),
        ("#" * 200_000, "limit"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named_in_both_languages(tmp_path, text, cause):
    with pytest.raises(CrabmapError) as caught:
        load(tmp_path, text)
    assert cause in str(caught.value)
    keys = re.findall(r"\w+", text)
    assert english_in(translate(caught.value.problem, "zh"), *keys, "camera", "kind", "true", "false") == []


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_as_windows_saves_it(tmp_path, encoding):
    (camera,) = load(tmp_path, CLEAN, encoding).camera
    assert (camera.name, camera.hfov_deg, camera.height_m) == ("左舷", 70, 0.9)


def test_sources_never_leave_the_file(tmp_path):
    settings = load(tmp_path, '[gps]\nsource = "socket://u:hunter2@x"\n' + CLEAN + 'source = "rtsp://u:hunter2@x"')
    assert "hunter2" in settings.camera[0].source
    assert "hunter2" not in settings.model_dump_json() + repr(settings)


def test_the_template_needs_only_the_field_of_view(tmp_path):
    assert load(tmp_path, template(64)).camera[0].hfov_deg == 64
    with pytest.raises(CrabmapError, match="hfov_deg is missing"):
        load(tmp_path, template(None))

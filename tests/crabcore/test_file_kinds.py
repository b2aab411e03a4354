"""A finished file never moves over one of another kind, whatever the names."""

import shutil
import sqlite3
import struct
import subprocess
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from crabcore.errors import CrabmapError
from crabcore.file_kinds import DATABASE, kind_of, kind_of_content
from crabcore.files import refuse_overwrite, staged_folder, write_bytes, write_csv, write_text
from edge.feeding.ledger import FeedAccount, Ledger

PHONE_TRACK = "时间,纬度,经度\n2026-06-01 21:00:00,31.62,119.74\n2026-06-01 21:00:01,31.62,119.74\n"
BOUNDARY = "a boundary or another program's map"
CONTENTS = [
    ("a track log", b"\xb5b\x01\x07$GNRMC,130000.00,A,3137.2,N,11944.4,E,1.9,0.0,010626,,,A*00\r\n"),
    ("a track log", b'<?xml version="1.0"?>\n<gpx version="1.1"><trk/></gpx>'),
    ("a track log", struct.pack(">Q", 1_780_318_800_000_000) + b"\xfd\x09\0\0"),
    ("a track log", b"\xa3\x95\x80\x80\x59FMT\0"),
    *(("a track log", PHONE_TRACK.encode(encoding)) for encoding in ("utf-8-sig", "gbk", "utf-16")),
    *(("a settings file", '# 船\n[[Camera]]\nname = "左"\n'.encode(each)) for each in ("utf-8", "gbk", "utf-16")),
    ("a track log", f"一号塘轨迹\n\n{PHONE_TRACK}".encode("gbk")),
    (BOUNDARY, "一号塘\n点号,经度,纬度\n1,119.74,31.62\n".encode("gbk")),
    (BOUNDARY, b"31.62001, 119.74001\n31.62101, 119.74001\n31.62101, 119.74101\n"),
    (BOUNDARY, b'<?xml version="1.0"?>\n<kml><Placemark><name>East</name></Placemark></kml>'),
    (BOUNDARY, b'{\n"type": "FeatureCollection",\n"features": []}'),
    ("a ration table", b"Feed a day.\nwater_c,10 g,50 g\n20,5,4\n"),
    ("a plan", b'{\n "format": "crabmap-plan",\n "water": {"type": "Polygon"}}'),
    ("a settings file", b'[boat]\nname = "one"\n'),
    ("part of a recording", b'{\n "format": "crabmap-recording",\n "format_version": 1}'),
    ("part of a recording", b'{"time_s":1.5,"kind":"link","base64":""}\n'),
    ("a file of labels", b'{"info": {}, "images": [], "annotations": []}'),
]


def assert_kept(path, kind):
    content = path.read_bytes()
    with pytest.raises(CrabmapError, match=f"is {kind}, which would be lost"):
        write_text(path, '{"crabs": 2}')
    with pytest.raises(CrabmapError, match=f"is {kind}, which would be lost"):
        write_csv(path, ["a", "b"], map(pytest.fail, ["the rows were made first"]))
    assert path.read_bytes() == content


@pytest.mark.parametrize(("kind", "content"), CONTENTS, ids=range(len(CONTENTS)))
def test_logs_settings_recordings_and_labels_under_an_outputs_name(tmp_path, kind, content):
    (tmp_path / "out.csv").write_bytes(content)
    assert_kept(tmp_path / "out.csv", kind)


@pytest.mark.parametrize("form", ["PNG", "JPEG", "TIFF", "BMP", "WEBP"])
def test_pictures_as_pillow_writes_them(tmp_path, form):
    Image.new("RGB", (8, 8)).save(tmp_path / "out.csv", form)
    assert_kept(tmp_path / "out.csv", "a picture")


def test_a_photograph_is_not_replaced_by_a_picture(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "GoPro"
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
    with pytest.raises(CrabmapError, match="is a photograph"):
        write_bytes(tmp_path / "a.jpg", b"\xff\xd8\xff\xe0")


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not on PATH")
def test_videos_as_ffmpeg_writes_them(tmp_path):
    forms = ["mp4", "mov", "avi", "matroska", "mpegts", "h264"]
    outputs = [part for form in forms for part in ("-f", form, tmp_path / f"{form}.csv")]
    subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc=d=0.2:s=64x48", *outputs], check=True)
    for form in forms:
        assert_kept(tmp_path / f"{form}.csv", "a video")


def test_a_database_is_not_replaced_even_by_another_and_then_nothing_moves(tmp_path):
    with closing(sqlite3.connect(tmp_path / "z")) as database:
        database.execute("CREATE TABLE crab (size)")
    assert kind_of(tmp_path / "z") is DATABASE
    with pytest.raises(CrabmapError, match="is a store"), staged_folder(tmp_path) as scratch:
        (scratch / "a").touch()
        shutil.copy(tmp_path / "z", scratch)
    assert [path.name for path in tmp_path.iterdir()] == ["z"]


def test_a_store_that_is_still_to_be_made_is_an_input_too(tmp_path):
    (tmp_path / "link.mp4").symlink_to("crabs.db")
    with pytest.raises(CrabmapError, match="overwrite the input"):
        refuse_overwrite(tmp_path / "link.mp4", tmp_path / "crabs.db")


@pytest.mark.parametrize("damage", [b"", bytes(300), b'{"format_ver', b"[]", b"\x89PNG"])
def test_a_feeding_folder_takes_a_ledger_over_any_damage_and_no_output(tmp_path, damage):
    (tmp_path / "crabs.db").touch()
    path = tmp_path / "crabs.db.feeding" / "ledger-1.json"
    path.parent.mkdir()
    path.write_bytes(damage)
    ledger = Ledger(since_s=None, real=FeedAccount(), dry_run=FeedAccount()).model_dump_json()
    write_text(path, ledger)
    with pytest.raises(CrabmapError, match="current plan"):
        write_text(path, '{"crabs": 2}')
    assert path.read_text() == ledger


def test_a_damaged_cache_is_written_again(tmp_path):
    for content in (b"\x80\x04earlier", bytes(100), b"\x80\x04later", b"\x89PNG whole"):
        write_bytes(tmp_path / "cache", content)
    assert (tmp_path / "cache").read_bytes() == b"\x89PNG whole"


@given(st.sampled_from([content for _, content in CONTENTS]), st.integers(0, 80), st.binary(max_size=40))
def test_any_bytes_can_be_judged_and_only_sqlite_is_a_database(content, length, tail):
    assert kind_of_content(content[:length] + tail) is not DATABASE

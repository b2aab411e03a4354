"""Small videos, made by the ffmpeg program."""

import shutil
import subprocess

import pytest

from edge.media.video import Video


def run_ffmpeg(*arguments, **options):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not on PATH")
    return subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True, stdout=subprocess.PIPE, **options).stdout


def ffmpeg(path, *options):
    """Six seconds at 10 fps."""
    run_ffmpeg("-f", "lavfi", "-i", "testsrc2=size=160x96:rate=10:duration=6", *options, path)
    return path


def times_s(path, fps=None):
    return [time_s for time_s, _ in Video(path, fps).frames()]

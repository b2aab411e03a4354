"""Running crabmap as a user does."""

import subprocess
import sys


def command(*args):
    return [sys.executable, "-m", "crabmap", *map(str, args)]


def run(*args, **options):
    result = subprocess.run(command(*args), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refused(*args, **options):
    """The one line with which the command failed. Lines of progress are left out."""
    result = subprocess.run(command(*args), capture_output=True, text=True, **options)
    lines = [line for line in result.stderr.splitlines() if not line.endswith("%")]
    assert result.returncode == 1, result.stdout + result.stderr
    assert len(lines) == 1, result.stderr
    return lines[0]


def replay_args(folder, db, video=None, **changes):
    options = {"gps": folder / "gps.nmea", "start": "first-fix", "config": folder / "boat.toml", "db": db} | changes
    return ["replay", video or folder / "port.mp4", *(part for k, v in options.items() for part in (f"--{k}", v))]

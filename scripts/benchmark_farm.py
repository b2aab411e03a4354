"""Time the farm's pages and commands on a simulated season. Run it on an idle Linux machine, with the test extra."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from urllib.parse import quote

sys.path.insert(0, str(Path(__file__).parents[1]))

from maps.store.location import StoreLocation
from tests.support.cli import command
from tests.support.season import DAY_S, season_store
from tests.support.served import served
from tests.support.stores import START_S

_POND = quote("7号塘")
_PAGES = ("/ponds", f"/pond?pond={_POND}", "/feed", "/maps", f"/nights?pond={_POND}", f"/map?pond={_POND}")


def _time_command(label: str, *arguments: object) -> None:
    started_s = time.monotonic()
    process = subprocess.Popen(command(*arguments), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {label}")
    print(f"{label}: {time.monotonic() - started_s:.1f} s, {usage.ru_maxrss / 1024:.0f} MB of memory", flush=True)


def _time_pages(db: Path) -> None:
    """The store is touched before each request, as a running loop would, so that the page must read it again."""
    with served(db) as server:
        for path in _PAGES:
            times_s = []
            for _ in range(3):
                db.touch()
                started_s = time.monotonic()
                with urllib.request.urlopen(f"http://127.0.0.1:{server.port}{path}") as response:
                    if response.status != 200 or not response.read():
                        sys.exit(f"failed: {path}")
                times_s.append(time.monotonic() - started_s)
            print(f"{path}: {times_s[0]:.2f} s at first, and then {max(times_s[1:]):.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ponds", type=int, default=40, help="of 10 to 30 mu; at least 7")
    parser.add_argument("--nights", type=int, default=200, help="a pond's night takes about 1 MB")
    parser.add_argument("--db", type=Path, help="keep the store here, and use it again if it exists")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        db = options.db or folder / "season.db"
        if not db.exists():
            last_night_s = START_S + DAY_S * ((time.time() - START_S) // DAY_S - 1)
            season_store(db, options.ponds, options.nights, mu=(10, 30), last_night_s=last_night_s)
        StoreLocation.of(db).cache_path.unlink(missing_ok=True)
        print(f"The store has {db.stat().st_size / 1e9:.1f} GB.")
        _time_command("ration, with no cache", "ration", "--db", db)
        _time_command("ration", "ration", "--db", db)
        _time_command("surveys", "surveys", "--db", db)
        _time_command("feedings", "feedings", "--db", db)
        _time_command("plan --all", "plan", "--all", "--db", db, "--out", folder / "plans")
        outputs = [part for suffix in ("html", "pdf", "csv") for part in ("--out", folder / f"report.{suffix}")]
        _time_command("report --season, in three formats", "report", "--db", db, "--season", *outputs)
        _time_pages(db)


if __name__ == "__main__":
    main()

"""The boat's page, and what is done on it."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, prompt

from crabcore.translation import tr
from crabmap.cli.console import Store, localised, note, progress_bars, tell


def serve(
    db: Store,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8080,
    host: Annotated[
        str, Option(help="The address to listen on, or 0.0.0.0 for all. Any but loopback needs a password.")
    ] = "127.0.0.1",
    name: Annotated[
        list[str] | None, Option(help="Another name by which browsers ask for it. It needs a password too.")
    ] = None,
    config: Annotated[
        Path | None, Option(help="The boat's settings. [default: boat.toml beside the store, if there is one]")
    ] = None,
) -> None:
    """Show the boat's page, for a phone or a laptop."""
    from crabmap.serve import server
    from crabmap.serve.password import password_path, read_password
    from crabmap.serve.state import AppState

    address = server.address_of(host)
    app_state = AppState(db, config)
    if server.needs_password(address, name or []):
        if sys.stdin and sys.stdin.isatty() and not password_path().exists():
            password()
        read_password()
    server.serve(app_state, address, port, name or [], lambda url: tell(tr("Open {address}", address=url)))


def password() -> None:
    """Set the password that other devices need for the page. Everyone has to log in again."""
    from crabmap.serve.password import MIN_LENGTH, password_path, set_password

    if sys.stdin.isatty():
        set_password(_ask_twice(tr("A password for the page, of {count} characters or more", count=MIN_LENGTH)))
    else:
        set_password(sys.stdin.readline().rstrip("\r\n"))
    tell(tr("The page's password is set. Its hash is in {path}.", path=password_path()))


def _ask_twice(question: str) -> str:
    """Typer can ask for a password twice too, but only in English."""
    while True:
        answer: str = prompt(localised(question), hide_input=True)
        if answer == prompt(localised(tr("Repeat for confirmation")), hide_input=True):
            return answer
        note(tr("Error: The two entered values do not match."))


def answers(db: Store, out: Annotated[Path, Option(help="A new folder for the data set.")]) -> None:
    """Write the field checks' answers as a training set."""
    from maps.check.training_set import write_training_set

    with progress_bars() as progress:
        written = write_training_set(db, out, progress)
    counts = {"stretches": written.stretches, "sightings": written.sightings}
    tell(tr("Wrote {path}: {stretches} stretches and {sightings} sightings, for `crabmap train`.", path=out, **counts))

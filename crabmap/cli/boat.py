"""`crabmap init`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import write_text
from crabcore.translation import tr
from crabmap.cli.console import tell


def init(
    config: Annotated[Path, Option(help="The file to write.")] = Path("boat.toml"),
    hfov_deg: Annotated[
        float | None,
        Option(min=10, max=140, help="The camera's field of view across the picture, under water."),
    ] = None,
) -> None:
    """Write a commented boat.toml."""
    from crabmap.settings import template

    if config.exists():
        raise CrabmapError(Code.OUTPUT_REFUSED, tr("{path} already exists; it was left as it is", path=config))
    write_text(config, template(hfov_deg))
    if hfov_deg is None:
        tell(tr("Wrote {path}. Fill in hfov_deg and where the camera is mounted.", path=config))
    else:
        tell(tr("Wrote {path}. Fill in where the camera is mounted.", path=config))

"""Which of the package's extras brings a library."""

from crabcore.translation import Message, tr

_EXTRAS = {
    "distributed": "cluster",
    "filelock": "train",
    "huggingface_hub": "prelabel",
    "psycopg": "postgres",
    "pyogrio": "gis",
    "rasterio": "gis",
    "sklearn": "train",
    "torch": "train",
    "transformers": "prelabel",
}


def how_to_install(error: ModuleNotFoundError) -> Message | None:
    """One line that says how to install the missing module, or None if no extra brings it."""
    extra = _EXTRAS.get(error.name or "")
    if extra is None:
        return None
    return tr("this needs {module}; in crabmap's folder, run: pip install '.[{extra}]'", module=error.name, extra=extra)

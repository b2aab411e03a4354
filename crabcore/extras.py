"""Which of the package's extras brings a library."""

_EXTRAS = {"torch": "train", "sklearn": "train", "transformers": "prelabel", "huggingface_hub": "prelabel"}
_EXTRAS |= {"rasterio": "gis", "pyogrio": "gis", "psycopg": "postgres", "distributed": "cluster", "filelock": "train"}


def how_to_install(error: ModuleNotFoundError) -> str | None:
    """None for a module that no extra brings."""
    extra = _EXTRAS.get(error.name or "")
    return extra and f"this needs {error.name}; in crabmap's folder, run: pip install '.[{extra}]'"

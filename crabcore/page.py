"""The shell of every HTML page: one file that needs no network, with all text escaped."""

from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render_page(package: str, template: str, **values: Any) -> str:
    """Render a template from the package's `templates` folder. It should extend `shell.html`."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("crabcore")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template(template).render(values)

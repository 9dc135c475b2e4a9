"""Templates for the report, the viewer and the study. Text from users and models is escaped."""

from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from arena.formatting import figure, interval
from arena.terminal import safe


def templates(package: str) -> Environment:
    """Those in the `templates` folder of `package`, which may extend `base.html`."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("arena.web")]),
        autoescape=True,
        finalize=_without_controls,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = figure
    environment.globals |= {"interval": interval, "base_style": own_style("arena.web", "base.css")}
    return environment


def own_style(package: str, name: str) -> Markup:
    """A style sheet that ships in the `templates` folder of `package`, to stand in a page."""
    return Markup((files(package) / "templates" / name).read_text(encoding="utf-8"))


def _without_controls(value: Any) -> Any:
    return safe(value) if isinstance(value, str) and not isinstance(value, Markup) else value

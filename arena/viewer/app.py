"""The viewer's addresses."""

import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from arena.store.reading import RunReader
from arena.store.schema import FILE_NAME
from arena.viewer.diagram import BOX_HEIGHT
from arena.viewer.filters import Choices, Filter
from arena.viewer.overviews import course_of, rounds_of
from arena.viewer.pages import Context, Pages
from arena.viewer.preparing import Prepared
from arena.web.pages import own_style, templates
from graphs.prompts import name_answer, option_text
from graphs.records import letters
from tasks.errors import InputError

_TITLES = {400: "Bad address", 404: "Not found", 503: "The run cannot be read"}


@cache
def _templates() -> Environment:
    environment = templates(__package__)
    environment.filters |= {"percent": _percent, "as_text": _as_text, "commas": "{:,}".format}
    environment.globals |= {
        "style": own_style(__package__, "viewer.css"),
        "box_height": BOX_HEIGHT,
        "Filter": Filter,
        **{f.__name__: f for f in (course_of, rounds_of, letters, name_answer, option_text)},
    }
    return environment


def viewer(folder: Path, prepared: Prepared) -> Starlette:
    environment, place = _templates(), folder.resolve()
    run_name = (place.parent if place.name == FILE_NAME else place).name
    script = (files(__package__) / "templates" / "viewer.js").read_text(encoding="utf-8")

    def render(name: str, context: Context, status: int = 200) -> Response:
        template = environment.get_template(f"{name}.html")
        return HTMLResponse(template.render(context, run_name=run_name), status)

    def page(make: Callable[[Pages], Context]) -> Callable[[Request], Response]:
        def respond(request: Request) -> Response:
            with RunReader.open(folder) as run:
                context = make(Pages(request, run, prepared))
            return render(make.__name__, context)

        return respond

    def news(request: Request) -> Response:
        with RunReader.open(folder) as run:
            return PlainTextResponse(Pages(request, run, prepared).news())

    def refuse(request: Request, error: Exception) -> Response:
        status, reason = 503, str(error)
        if isinstance(error, HTTPException):
            status, reason = error.status_code, error.detail
        if reason == "Not Found":
            reason = f"The viewer has no page at {request.scope['path']}."
        context = {"title": _TITLES.get(status, "Refused"), "reason": reason, "topics": None}
        return render("error", context, status)

    routes = [
        Route("/", page(Pages.scores)),
        Route("/episodes", page(Pages.episodes)),
        Route("/episodes/{id}", page(Pages.episode)),
        Route("/episodes/{id}/steps/{n}", page(Pages.step)),
        Route("/episodes/{id}/beside/{other}", page(Pages.pair)),
        Route("/news", news),
        Route("/viewer.js", lambda _: Response(script, media_type="text/javascript")),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: refuse, InputError: refuse})
    # So that the first page is as quick as any other.
    with RunReader.open(folder) as run:
        app.state.choices = Choices(run)
    for name in environment.list_templates(["html"]):
        environment.get_template(name)
    return app


def _percent(value: float) -> str:
    """Only certainty reads as 0% or 100%."""
    rounded = f"{value:.0%}"
    if rounded == "100%" and value < 1:
        return ">99%"
    return "<1%" if rounded == "0%" and value > 0 else rounded


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

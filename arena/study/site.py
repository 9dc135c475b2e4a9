"""A participant's pages. A cookie says which browser it is, and the address which person."""

import re
import sqlite3
from collections.abc import Mapping
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route

from arena.formatting import counted
from arena.study.human_agent import NO_ANSWER, SCALE, longest, read_form
from arena.study.pages import Page
from arena.study.payment import return_link
from arena.study.roster import Participant, hashed, new_secret
from arena.study.session import Study
from arena.web import own_style, templates
from arena.web.limits import RateLimit, client_address, read_form_body

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}")
_ID_PARAMETERS = ("participant", "PROLIFIC_PID")
_LONGEST_QUERY, _MOST_PARAMETERS = 2000, 20
_LARGEST_BODY = 100_000
_COOKIE_SECONDS = 180 * 24 * 3600
_OK, _SEE_OTHER, _LINK_TOO_LONG, _TOO_MANY, _UNAVAILABLE = 200, 303, 414, 429, 503


def study_app(study: Study, preview: Study | None = None) -> Starlette:
    site, script = _Site(study), (files("arena.study") / "templates" / "drafts.js").read_bytes()
    return Starlette(
        routes=[
            Route("/", site.respond, methods=["GET", "POST"]),
            Route("/drafts.js", Response(script, media_type="text/javascript")),
            *([Mount(f"/{preview_path(study.secret)}", study_app(preview))] if preview else []),
        ],
        exception_handlers={sqlite3.Error: site.failed},
    )


def preview_path(secret: str) -> str:
    """It is secret, since a preview ends in the completion code."""
    return f"preview/{hashed(secret)[:24]}/"


class _Site:
    def __init__(self, study: Study) -> None:
        self._study, self._design = study, study.design
        self._templates = templates("arena.study")
        self._templates.globals |= {
            "study_style": own_style("arena.study", "study.css"),
            "is_preview": not study.folder,
            "bonus": study.design.bonus_per_point,
            "counted": counted,
            "longest": longest,
            "no_answer": NO_ANSWER,
            "scale": SCALE,
            "person": None,
        }
        # A class may share one address, so those who have joined are limited one by one. A saved
        # answer earns its requests back, so the limit never slows somebody who is answering.
        self._by_browser = RateLimit(burst=60, per_second=0.5)
        self._by_address = RateLimit(burst=1000, per_second=10)
        self._joins = RateLimit(burst=300, per_second=0.2)
        self._busy = self._notice("busy").body

    async def respond(self, request: Request) -> Response:
        browser = self._browser(request)
        here = self._study.find(browser=browser) if browser else []
        limit = self._by_browser if here else self._by_address
        if not limit.take(browser if here else client_address(request)):
            return self._refusal()
        query = request.query_params
        if len(request.url.query) > _LONGEST_QUERY or len(query) > _MOST_PARAMETERS:
            return self._notice("long link", _LINK_TOO_LONG)
        given = await read_form_body(request, _LARGEST_BODY) if request.method == "POST" else None
        name, parameters = _split_link(query)
        # With no ID in the address, a browser goes on as its only participant.
        matches = [each for each in here if name.lower() in ("", each.name.lower())]
        known = matches[0] if len(matches) == 1 else None
        if token := query.get("readmit"):
            return self._readmit(request, token, known, is_confirmed=given is not None)
        if known:
            return await self._for_participant(request, known, given)
        if given and "_consent" not in given:
            return self._notice("unknown")
        return self._for_newcomer(request, name, parameters, given, has_others=bool(here))

    async def failed(self, request: Request, error: Exception) -> Response:
        self._study.progress.warn(
            f"Cannot write to {self._study.folder}: {error}. Is the disk full? "
            "Participants are asked to wait and try again."
        )
        return self._notice("failed", _UNAVAILABLE)

    def _for_newcomer(
        self,
        request: Request,
        name: str,
        parameters: Mapping[str, str],
        given: Mapping[str, str] | None,
        *,
        has_others: bool,
    ) -> Response:
        if not name:
            typed = request.query_params.get("participant")
            return self._page("identify.html", typed=typed, parameters=parameters)
        browser = self._browser(request)
        if taken := self._study.find(name=name):
            # A second click on the button may have overtaken the first.
            return _home(name) if taken[0].browser == browser else self._notice("taken")
        action, version = (given or {}).get("_action"), hashed(self._design.consent or "")[:16]
        if action == "decline":
            declined = self._notice("declined")
            if not has_others:
                declined.delete_cookie(self._study.cookie)
            return declined
        if given and action == "consent" and given["_consent"] == version:
            if not browser:
                return self._notice("cookies")
            if not self._joins.take(client_address(request)):
                return self._refusal()
            self._study.enrol(name, browser, parameters)
            return self._with_cookie(request, _home(name))
        page = self._page(
            "consent.html",
            consent=self._design.consent,
            version=version,
            is_changed=action == "consent",
            name=name,
            address=f"./?{request.url.query}",
            questions=self._study.questions_for(name),
            has_attention_checks=bool(self._design.attention_checks),
        )
        return self._with_cookie(request, page)

    def _readmit(
        self, request: Request, token: str, known: Participant | None, *, is_confirmed: bool
    ) -> Response:
        if not (found := self._study.find(readmit=token)):
            return _home(known.name) if known else self._notice("spent")
        # Mail scanners open links, so that alone must not use one up.
        if not is_confirmed:
            return self._with_cookie(request, self._page("readmit.html"))
        if not (browser := self._browser(request)):
            return self._notice("cookies")
        self._study.readmit(found[0], browser)
        return self._with_cookie(request, _home(found[0].name))

    async def _for_participant(
        self, request: Request, known: Participant, given: Mapping[str, str] | None
    ) -> Response:
        action, query = (given or {}).get("_action"), request.query_params
        if action == "withdraw":
            await self._study.withdraw(known)
        if action in ("consent", "withdraw"):
            return _home(known.name)
        if (action == "decline" or "_withdraw" in query) and not known.withdrawn:
            return self._page("withdraw.html", person=known, has_declined=action == "decline")
        async with self._study.locked(known) as person:
            page = await self._study.page(person)
            if given is not None:
                return await self._answer(person, page, given)
            if not page:
                return self._last_page(self._study.find(id=person.id)[0])
            self._study.note_shown(person, page)
            return self._question(person, page, {}, {}, is_late="_late" in query)

    async def _answer(
        self, person: Participant, page: Page | None, given: Mapping[str, str]
    ) -> Response:
        if not page or given.get("_page") != self._token(person, page):
            return _home(person.name, "&_late" if page else "")
        values, errors = read_form(page.form, given)
        if errors:
            return self._question(person, page, given, errors, is_late=False)
        await self._study.answer(person, page, values)
        self._by_browser.refund(person.browser, 3)
        return _home(person.name)

    def _question(
        self,
        person: Participant,
        page: Page,
        given: Mapping[str, str],
        errors: Mapping[str, str],
        *,
        is_late: bool,
    ) -> Response:
        pending = page.step.pending if page.step else None
        hints = page.part.instructions.practice.hints if page.kind == "practice" else {}
        return self._page(
            "question.html" if pending or page.kind == "attention" else "introduction.html",
            person=person,
            page=page,
            instructions=page.part.instructions,
            question=pending.request.question if pending else "",
            earlier=pending.earlier if pending else [],
            hint=hints.get(pending.slot.node) if pending else None,
            token=self._token(person, page),
            given=given,
            errors=errors,
            is_late=is_late,
        )

    def _last_page(self, person: Participant) -> Response:
        # After an amendment, the recruiting site takes only the new code.
        code = person.code and (self._design.code or person.code)
        return self._page(
            "finished.html",
            person=person,
            code=code,
            earned=self._study.bonus(person),
            debriefing=self._design.debriefing_for(person.tasks),
            return_link=code and return_link(self._design, person.name, code),
        )

    def _token(self, person: Participant, page: Page) -> str:
        """Says which page a form answers. Without the secret it could be matched to a condition."""
        return hashed(f"{self._study.secret} {person.id} {page.id}")[:32]

    def _browser(self, request: Request) -> str:
        secret = request.cookies.get(self._study.cookie)
        return hashed(secret) if secret else ""

    def _with_cookie(self, request: Request, response: Response) -> Response:
        """It is set before they consent, so a consent whose response is lost still finds them."""
        secret = request.cookies.get(self._study.cookie) or new_secret()
        is_https = request.headers.get("origin", str(request.url)).startswith("https:")
        # Lax, since people arrive by a link on another site.
        response.set_cookie(
            self._study.cookie,
            secret,
            _COOKIE_SECONDS,
            secure=is_https,
            httponly=True,
            samesite="lax",
        )
        return response

    def _refusal(self) -> Response:
        return HTMLResponse(self._busy, _TOO_MANY, {"Retry-After": "10"})

    def _notice(self, kind: str, status: int = _OK) -> Response:
        return self._page("notice.html", status, kind=kind)

    def _page(self, template: str, status: int = _OK, **values: Any) -> Response:
        return HTMLResponse(self._templates.get_template(template).render(values), status)


def _split_link(query: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The ID, if the link has a valid one, and the recruiting site's other parameters."""
    key = next((key for key in _ID_PARAMETERS if _ID.fullmatch(query.get(key, "").strip())), None)
    others = {n: v for n, v in query.items() if n not in (key, "participant") and n[:1] != "_"}
    return query[key].strip() if key else "", others


def _home(name: str, more: str = "") -> Response:
    return RedirectResponse(f"./?{urlencode({'participant': name})}{more}", _SEE_OTHER)

"""A participant's pages. They all have one address, and a cookie says whose they are."""

import re
import sqlite3
from collections.abc import Mapping
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from arena.study.human_agent import NO_ANSWER, SCALE, longest, read_form
from arena.study.roster import Participant, hashed, new_secret
from arena.study.session import CurrentQuestion, Study
from arena.web import own_style, templates

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}")
_ID_PARAMETERS = ("participant", "PROLIFIC_PID")
_LARGEST_BODY = 500_000
_COOKIE_SECONDS = 180 * 24 * 3600
_OK, _SEE_OTHER, _TOO_LARGE, _UNAVAILABLE = 200, 303, 413, 503


def study_app(study: Study) -> Starlette:
    site, script = _Site(study), (files("arena.study") / "templates" / "drafts.js").read_bytes()
    return Starlette(
        routes=[
            Route("/", site.get),
            Route("/", site.post, methods=["POST"]),
            Route("/drafts.js", Response(script, media_type="text/javascript")),
        ],
        exception_handlers={sqlite3.Error: site.failed},
    )


class _Site:
    """A browser gets its secret with the consent page, in a cookie for newcomers. So a consent
    that is sent twice, or whose response is lost, still finds its participant."""

    def __init__(self, study: Study) -> None:
        self._study, self._roster = study, study.roster
        self._cookie, self._newcomer = study.cookie, f"{study.cookie}-new"
        self._templates = templates("arena.study")
        self._templates.globals |= {
            "study_style": own_style("arena.study", "study.css"),
            "instructions": study.design.people.instructions,
            "longest": longest,
            "no_answer": NO_ANSWER,
            "scale": SCALE,
        }

    async def get(self, request: Request) -> Response:
        query, known = request.query_params, self._recognise(request)
        name = next((query[key].strip() for key in _ID_PARAMETERS if query.get(key)), "")
        if token := query.get("readmit"):
            if self._roster.find(readmit=token):
                return self._entry_page(request, "readmit.html", token=token)
            return _home() if known else self._notice("spent")
        if known and name.lower() in ("", known.name.lower()):
            return self._promote_cookie(request, await self._show(known, is_late="late" in query))
        if self._roster.find(name=name):
            return self._notice("taken")
        return self._consent(request, name, is_wrong=False)

    async def post(self, request: Request) -> Response:
        given, known = await _read_body(request), self._recognise(request)
        action = given.get("_action")
        if action == "decline":
            declined = self._notice("declined")
            declined.delete_cookie(self._newcomer)
            return self._promote_cookie(request, declined)
        if action == "consent":
            return self._enrol(request, given.get("participant", "").strip(), known)
        if action == "readmit":
            return self._readmit(request, given.get("token", ""), known)
        return await self._answer(known, given) if known else self._notice("unknown")

    async def failed(self, request: Request, error: Exception) -> Response:
        self._study.design.experiment.progress.warn(
            f"Cannot write to {self._study.design.folder}: {error}. Is the disk full? "
            "Participants are asked to wait and try again."
        )
        return self._notice("failed", _UNAVAILABLE)

    def _enrol(self, request: Request, name: str, known: Participant | None) -> Response:
        if known and known.name.lower() == name.lower():
            return self._promote_cookie(request, _home())
        if not _ID.fullmatch(name):
            return self._consent(request, name, is_wrong=True)
        if self._roster.find(name=name):
            return self._notice("taken")
        if not (secret := self._unbound_secret(request)):
            return self._notice("cookies")
        if not self._study.enrol(name, secret):
            return self._notice("exhausted")
        return self._promote_cookie(request, _home())

    def _readmit(self, request: Request, token: str, known: Participant | None) -> Response:
        if not (participant := self._roster.find(readmit=token)):
            return self._promote_cookie(request, _home()) if known else self._notice("spent")
        if not (secret := self._unbound_secret(request)):
            return self._notice("cookies")
        self._study.readmit(participant, secret)
        return self._promote_cookie(request, _home())

    async def _show(self, known: Participant, *, is_late: bool) -> Response:
        async with self._study.locks[known.name]:
            question = await self._study.question(self._reloaded(known))
            if question is None:
                return self._page("finished.html", participant=self._reloaded(known))
            self._study.note_shown(self._reloaded(known), question)
            return self._question(known, question, {}, {}, is_late=is_late)

    async def _answer(self, known: Participant, given: Mapping[str, str]) -> Response:
        async with self._study.locks[known.name]:
            participant = self._reloaded(known)
            question = await self._study.question(participant)
            if question is None or given.get("_page") != _page_token(participant, question):
                return _home("?late" if question else "")
            form = self._study.design.people.form(question.pending.request)
            values, errors = read_form(form, given)
            if errors:
                return self._question(participant, question, given, errors, is_late=False)
            await self._study.answer(participant, question, form, values)
            # Whoever has given their last answer has finished, even if they never see their code.
            await self._study.question(participant)
        return _home()

    def _question(
        self,
        participant: Participant,
        question: CurrentQuestion,
        given: Mapping[str, str],
        errors: Mapping[str, str],
        *,
        is_late: bool,
    ) -> Response:
        """The template gets only what may be shown, and never the plan."""
        return self._page(
            "question.html",
            form=self._study.design.people.form(question.pending.request),
            participant=participant.name,
            question=question.pending.request.question,
            earlier=question.pending.earlier,
            place=question.place,
            total=question.total,
            is_second_pass=question.is_second_pass,
            token=_page_token(participant, question),
            given=given,
            errors=errors,
            is_late=is_late,
        )

    def _consent(self, request: Request, name: str, *, is_wrong: bool) -> Response:
        design = self._study.design
        return self._entry_page(
            request,
            "consent.html",
            consent=design.consent,
            name=name if is_wrong or _ID.fullmatch(name) else "",
            is_wrong=is_wrong,
            items=design.assigner.each,
            has_second_pass=bool(design.people.second_pass),
        )

    def _recognise(self, request: Request) -> Participant | None:
        return self._owner(request, self._newcomer) or self._owner(request, self._cookie)

    def _owner(self, request: Request, cookie: str) -> Participant | None:
        secret = request.cookies.get(cookie)
        return self._roster.find(browser=hashed(secret)) if secret else None

    def _reloaded(self, participant: Participant) -> Participant:
        return self._roster.find(name=participant.name) or participant

    def _unbound_secret(self, request: Request) -> str | None:
        is_bound = self._owner(request, self._newcomer)
        return None if is_bound else request.cookies.get(self._newcomer)

    def _entry_page(self, request: Request, template: str, **values: Any) -> Response:
        response = self._promote_cookie(request, self._page(template, **values))
        _set_cookie(
            request, response, self._newcomer, self._unbound_secret(request) or new_secret()
        )
        return response

    def _promote_cookie(self, request: Request, response: Response) -> Response:
        """Once a newcomer has joined, their cookie replaces that of the browser's last user."""
        if self._owner(request, self._newcomer):
            _set_cookie(request, response, self._cookie, request.cookies[self._newcomer])
            response.delete_cookie(self._newcomer)
        return response

    def _notice(self, kind: str, status: int = _OK) -> Response:
        return self._page("notice.html", status, kind=kind)

    def _page(self, template: str, status: int = _OK, **values: Any) -> Response:
        return HTMLResponse(self._templates.get_template(template).render(values), status)


def _page_token(participant: Participant, question: CurrentQuestion) -> str:
    """Says which question a form answers. Without the secret it could be matched to a condition."""
    return hashed(f"{participant.readmit} {question.id}")[:32]


def _home(query: str = "") -> Response:
    return RedirectResponse(f"./{query}", _SEE_OTHER)


def _set_cookie(request: Request, response: Response, name: str, secret: str) -> None:
    is_https = request.headers.get("origin", str(request.url)).startswith("https:")
    # Lax, since people arrive by a link on another site.
    response.set_cookie(
        name, secret, _COOKIE_SECONDS, secure=is_https, httponly=True, samesite="lax"
    )


async def _read_body(request: Request) -> dict[str, str]:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > _LARGEST_BODY:
                raise HTTPException(_TOO_LARGE, "That was too long. Go back and shorten it.")
    except ClientDisconnect:
        raise HTTPException(400) from None
    return dict(parse_qsl(body.decode(errors="replace")))

"""An agent behind an HTTP route: `url`, a `request` template and a `reply_path`."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from arena.agents.endpoints import EndpointAgent
from arena.agents.endpoints.bodies import Body, Path, read_body
from arena.agents.endpoints.replies import BadReplyError, read_reply, with_details
from arena.agents.endpoints.template import Template
from arena.agents.errors import REMEDIES, CallError, Cause
from arena.agents.remote.client import HttpClient, Response
from arena.agents.remote.responses import error_response
from arena.options import AgentOptions
from graphs.records import Reply, Request

_PATHS = {"reply_path", "usage_path", "steps_path"}
_ATTEMPTS_AFTER_A_CRASH = 3
_CRASHES = (Cause.SERVER_ERROR, Cause.LOST_CONNECTION)
# A firewall's 403, or the 404 of a session that has expired, is about one call.
_FOR_THE_RUNNER = {*REMEDIES, Cause.RATE_LIMIT, Cause.OVERLOAD, Cause.NO_CONNECTION, Cause.FILTERED}
_FOR_THE_RUNNER -= {Cause.NO_ACCESS, Cause.NO_MODEL, Cause.TOO_LARGE}
_PLAIN_EVENTS = Path("reply_path", "[?event == 'message'].data")


class HttpAgent(EndpointAgent):
    def __init__(self, options: AgentOptions, timeout: float, warn: Callable[[str], None]) -> None:
        super().__init__(str(options.url), timeout, warn)
        self._template = Template(options)
        paths = options.model_dump(include=_PATHS, exclude_none=True)
        self._paths = {name: Path(name, text) for name, text in paths.items()}
        self.keeps_state = self._template.keeps_state
        self.takes_context = self._template.takes_context
        self.context_columns = self._template.context_columns
        self.settings = self._template.stored | paths
        self._client = HttpClient(isolated=True)
        self._cookies: dict[str, dict[str, str]] = defaultdict(dict)
        """Of each open session. A load balancer may need them to find the server that holds it."""
        self._lost: set[str] = set()
        """The sessions that were open when the server went down."""
        self._crashes: Counter[int] = Counter()

    def start(self) -> None:
        self._template.read_secrets()

    def attempted(self, request: Request) -> dict[str, Any]:
        return self._template.settings(request)

    async def exchange(self, request: Request) -> Reply:
        if request.session in self._lost:
            raise BadReplyError(f"{self._name} went down, and may have lost the session's history.")
        url, headers, payload = self._template.fill(request)
        crashes = self._crashes.pop(request.sampling_seed, 0) + 1
        try:
            response = await self._post(url, headers, payload, request.session)
        except TimeoutError:
            raise BadReplyError(self._too_late()) from None
        except CallError as error:
            if error.cause is Cause.NO_CONNECTION:
                self._lost.update(self._cookies)
            # Another call may be what brought the server down. A session cannot be asked twice.
            if error.cause in _CRASHES and not self.keeps_state:
                if crashes < _ATTEMPTS_AFTER_A_CRASH:
                    self._crashes[request.sampling_seed] = crashes
                    raise
            elif error.cause in _FOR_THE_RUNNER:
                error.attempted = self.attempted(request)
                raise
            raise BadReplyError(str(error)) from None
        content_type = response.headers.get("content-type", "")
        body = read_body(response.body, content_type, expects_json=bool(self._paths))
        usage, steps = (self._detail(name, body) for name in ("usage_path", "steps_path"))
        return with_details(self._reply_in(body, request), usage, steps, self._warn_once)

    async def _post(
        self, url: str, headers: dict[str, str], payload: Any, session: str
    ) -> Response:
        cookies = self._cookies[session] if self.keeps_state else {}
        if cookies:
            name = next((name for name in headers if name.lower() == "cookie"), "Cookie")
            headers[name] = "; ".join(filter(None, [headers.get(name), *cookies.values()]))
        async with asyncio.timeout(self._timeout):
            response = await self._client.post(url, payload, headers, self._name)
        if not 200 <= response.status < 300:
            text = response.body.decode(errors="replace")
            raise error_response(self._name, response.status, text, response.headers)
        for line in response.headers.getall("set-cookie", ()):
            if (cookie := line.partition(";")[0].strip()).isprintable():
                cookies[cookie.partition("=")[0]] = cookie
        return response

    def _reply_in(self, body: Body, request: Request) -> Reply:
        path = self._paths.get("reply_path")
        if path or body.kind == "events":
            found = body.joined((path or _PLAIN_EVENTS).search(body))
        else:
            found = body.data if isinstance(body.data, str) else None
        if reply := read_reply(found, request):
            return reply
        problem = f"The {path} finds no text." if path else "Set reply_path to the reply's text."
        return Reply(status="error", error=f"{problem} {body.outline()}")

    def _detail(self, name: str, body: Body) -> Any:
        if name not in self._paths:
            return None
        found = self._paths[name].search(body)
        if found is None and name not in self._warned_of:
            self._warn_once(name, f"The {self._paths[name]} found nothing. {body.outline()}")
        return found

    def end_session(self, session: str) -> None:
        self._cookies.pop(session, None)
        self._lost.discard(session)
        self._template.end_session(session)

    async def close(self) -> None:
        await self._client.close()

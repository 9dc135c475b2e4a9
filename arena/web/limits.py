"""Limits on how often a client may ask and how much it may send."""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress
from ipaddress import IPv6Address, IPv6Network
from time import monotonic
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

_MOST_CLIENTS = 100_000
_MOST_FIELDS = 200
_SECONDS_TO_SEND = 30
_CLOSE = {"Connection": "close"}


class RateLimit:
    """A token bucket for each client. The longest idle ones are forgotten first."""

    def __init__(self, burst: int, per_second: float) -> None:
        self._burst, self._per_second = burst, per_second
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def take(self, client: Hashable) -> bool:
        return self._add(client, -1)

    def refund(self, client: Hashable, tokens: int) -> None:
        self._add(client, tokens)

    def _add(self, client: Hashable, change: int) -> bool:
        now = monotonic()
        tokens, then = self._buckets.pop(client, (self._burst, now))
        tokens = min(self._burst, tokens + (now - then) * self._per_second)
        is_allowed = tokens + change >= 0
        self._buckets[client] = tokens + change * is_allowed, now
        if len(self._buckets) > _MOST_CLIENTS:
            self._buckets.popitem(last=False)
        return is_allowed


def client_address(request: Request) -> str:
    """Uvicorn takes it from X-Forwarded-For, if the request came from this machine."""
    host = request.client.host if request.client else ""
    with suppress(ValueError):
        address = IPv6Address(host)
        # One connection has a whole /64.
        return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
    return host


async def read_form_body(request: Request, largest: int) -> dict[str, str]:
    """A body that says that it is too large is refused unread."""
    too_large = HTTPException(413, "That was too long. Go back and shorten it.", _CLOSE)
    if int(request.headers.get("content-length", 0)) > largest:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_SECONDS_TO_SEND):
            async for chunk in request.stream():
                body += chunk
                if len(body) > largest:
                    raise too_large
        return dict(parse_qsl(body.decode(errors="replace"), max_num_fields=_MOST_FIELDS))
    except TimeoutError:
        raise HTTPException(408, "That took too long. Go back and send it again.", _CLOSE) from None
    except ClientDisconnect:
        raise HTTPException(400) from None
    except ValueError:
        raise too_large from None

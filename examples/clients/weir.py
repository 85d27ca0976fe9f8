"""A client for Weir's JSON API, on the standard library. Copy it into your app."""

import json
import urllib.error
import urllib.request
from typing import Any, Literal, NotRequired, TypedDict


class Check(TypedDict):
    limit: str
    key: NotRequired[str]
    cost: NotRequired[int]
    tier: NotRequired[str]


class Decision(TypedDict):
    allowed: bool
    remaining: int
    retry_after: int
    limit: str
    receipt: NotRequired[str]


class Attempt(TypedDict):
    verdict: Literal["allow", "wait", "challenge"]
    attempt: NotRequired[str]
    retry_after: NotRequired[int]
    challenge: NotRequired[dict[str, Any]]


class WeirError(Exception):
    """Weir could not decide. A refusal is an answer, not an error."""


class Weir:
    def __init__(self, url: str = "http://127.0.0.1:8081", token: str = "") -> None:
        self._url = url
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        # Passwords must not travel through a proxy that the environment names.
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def check(self, *checks: Check, receipt: bool = False) -> Decision:
        """Spend from every limit, or from none."""
        return self._decide("check", checks, receipt)

    def peek(self, *checks: Check) -> Decision:
        """Say whether a check would pass."""
        return self._decide("peek", checks)

    def charge(self, *checks: Check) -> Decision:
        """Record a cost that is known only afterwards."""
        return self._decide("charge", checks)

    def refund(self, receipt: str) -> bool:
        """Give back a check. Only the first refund of a receipt counts."""
        return bool(self.call("refund", receipt=receipt)["refunded"])

    def begin_login(self, login: str, account: str, address: str, **more: str | bool) -> Attempt:
        """Ask before checking a password. More can be device, password and challenge."""
        attempt: Attempt = self.call("login/begin", login=login, account=account, address=address, **more)
        return attempt

    def finish_login(self, attempt: str, outcome: Literal["success", "failure", "second_factor"]) -> str:
        """Report the outcome. A success returns the token to keep on the user's device."""
        return str(self.call("login/finish", attempt=attempt, outcome=outcome).get("device", ""))

    def call(self, name: str, **body: object) -> Any:
        """Make any call of the API."""
        request = urllib.request.Request(f"{self._url}/v1/{name}", json.dumps(body).encode(), self._headers)
        try:
            with self._opener.open(request, timeout=30) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            with error:
                if error.code == 429:
                    return json.load(error)
                raise WeirError(f"{error.code}: {error.read().decode()}") from None

    def _decide(self, name: str, checks: tuple[Check, ...], receipt: bool = False) -> Decision:
        decision: Decision = self.call(name, checks=checks, receipt=receipt)
        return decision

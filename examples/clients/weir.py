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
    lease: NotRequired[str]
    expires_in: NotRequired[int]


class Attempt(TypedDict):
    verdict: Literal["allow", "wait", "challenge"]
    attempt: NotRequired[str]
    retry_after: NotRequired[int]
    challenge: NotRequired[dict[str, Any]]


class WeirError(Exception):
    """Weir did not decide. A limit's refusal is an answer, not an error. A banned caller has status 403."""

    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"{status}: {body}")
        self.status = status


class Weir:
    def __init__(self, url: str = "http://127.0.0.1:8081", token: str = "") -> None:
        self._url = url
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        # Passwords must not travel through a proxy that the environment names.
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def check(self, *checks: Check, receipt: bool = False, lease: bool = False) -> Decision:
        """Spend from every limit, or from none. With lease, also take a place in flight."""
        return self._decide("check", checks, receipt=receipt, lease=lease)

    def peek(self, *checks: Check) -> Decision:
        """Say whether a check would pass."""
        return self._decide("peek", checks)

    def charge(self, *checks: Check) -> Decision:
        """Record a cost that is known only afterwards."""
        return self._decide("charge", checks)

    def refund(self, receipt: str) -> bool:
        """Give back a check. Only the first refund of a receipt counts."""
        return bool(self.call("refund", receipt=receipt)["refunded"])

    def renew(self, lease: str) -> str:
        """Exchange a lease for a new one, which is empty if the place has been lost."""
        return str(self.call("renew", lease=lease).get("lease", ""))

    def release(self, lease: str) -> bool:
        """Free a lease's places. Only the first release counts."""
        return bool(self.call("release", lease=lease)["released"])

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
                raise WeirError(error.code, error.read().decode()) from None

    def _decide(self, name: str, checks: tuple[Check, ...], **options: bool) -> Decision:
        decision: Decision = self.call(name, checks=checks, **options)
        return decision

"""The process that sends one chat message. It reads its job from standard input, and prints the result."""

import json
import sys
from ipaddress import ip_network
from typing import Any

import requests
from apprise import Apprise, NotifyFormat

from streams.delivery.addresses import REFUSED, PrivateAddressError, require_allowed
from streams.delivery.answers import error_code, retry_after


def main() -> None:
    job = json.load(sys.stdin)
    allowed, refusals = [ip_network(network) for network in job["allowed"]], []

    def guard(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and isinstance(address := arguments[1], tuple):
            try:
                require_allowed(address[0], allowed)
            except PrivateAddressError:
                refusals.append(address)
                raise

    def send(session: requests.Session, *arguments: Any, **options: Any) -> requests.Response:
        answers.append(answer := plain_send(session, *arguments, **options))
        return answer

    sys.addaudithook(guard)
    # Apprise tells only whether the status was good.
    answers: list[requests.Response] = []
    plain_send, requests.Session.send = requests.Session.send, send  # type: ignore[method-assign,assignment]
    service = Apprise.instantiate(job["url"])
    assert service is not None
    service.redirects = False
    sent = bool(Apprise(service).notify(job["body"], job["title"], body_format=NotifyFormat.TEXT))
    result = "accepted" if sent else REFUSED if refusals else "not accepted by the service, or not reached"
    if code := next(filter(None, (error_code(answer.content) for answer in answers)), 0):
        sent, result = False, f"refused by the service, with error {code}"
    wait = max((retry_after(answer.headers) for answer in answers), default=0)
    print(json.dumps({"delivered": sent, "result": result, "retry_after": wait}))


if __name__ == "__main__":
    main()

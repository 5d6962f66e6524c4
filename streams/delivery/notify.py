"""The process that sends one chat message. It reads its job from standard input, and prints the result."""

import json
import sys
from ipaddress import ip_network
from typing import Any

from apprise import Apprise, NotifyFormat

from streams.delivery.addresses import REFUSED, PrivateAddressError, require_allowed


def main() -> int:
    job = json.load(sys.stdin)
    allowed, refusals = [ip_network(network) for network in job["allowed"]], []

    def guard(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and isinstance(address := arguments[1], tuple):
            try:
                require_allowed(address[0], allowed)
            except PrivateAddressError:
                refusals.append(address)
                raise

    sys.addaudithook(guard)
    service = Apprise.instantiate(job["url"])
    assert service is not None
    service.redirects = False
    sent = bool(Apprise(service).notify(job["body"], job["title"], body_format=NotifyFormat.TEXT))
    print("accepted" if sent else REFUSED if refusals else "not accepted by the service, or not reached")
    return 0 if sent else 1


if __name__ == "__main__":
    sys.exit(main())

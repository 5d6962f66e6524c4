"""Which addresses an alert may go to. Checked on the connection itself, so no name can lead past it."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

Networks = Collection[IPv4Network | IPv6Network]
REFUSED = "refused: a private address that UPSTANDER_ALLOWED_NETWORKS does not allow"
_NAT64 = IPv6Network("64:ff9b::/96")


class PrivateAddressError(OSError):
    pass


def is_allowed(host: str, allowed: Networks) -> bool:
    address = ip_address(host)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    public = address.is_global and not (
        address.is_multicast or address.is_reserved or getattr(address, "is_site_local", False)
    )
    return public or any(address in network for network in allowed)


def require_allowed(host: str, allowed: Networks) -> None:
    if not is_allowed(host, allowed):
        raise PrivateAddressError(REFUSED)

"""The one rule for where secrets may travel unencrypted."""

from ipaddress import ip_address
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_url(url: str) -> None:
    """Raise ValueError unless this is an HTTPS address, or a plain HTTP one on this machine."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("the address must look like https://host or https://host:port")
    # HTTP clients disagree about where the host ends in such an address.
    if "@" in parts.netloc or "\\" in parts.netloc or " " in url or not url.isprintable():
        raise ValueError("the address must not hold spaces, a user name or a password")
    if parts.scheme == "http" and not is_loopback(parts.hostname):
        raise ValueError("plain http:// is allowed only to this machine; use https://")

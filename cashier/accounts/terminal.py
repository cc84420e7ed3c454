"""The address of an account's web terminal."""

from urllib.parse import parse_qsl, urlencode, urlsplit

from models.accounts import Account

PUBLIC_MT5 = "https://trade.mql5.com/trade"
PUBLIC_MT4 = "https://metatraderweb.app/trade"


def url_of(account: Account, language: str) -> str | None:
    """Return the address of the web terminal, or None if the account has no login. It never includes the password."""
    if account.server is None:
        return None
    if account.server.terminal_url:
        parts = urlsplit(account.server.terminal_url)
        query = {"mode": "connect", **dict(parse_qsl(parts.query)), "login": account.login, "lang": language}
        return parts._replace(query=urlencode(query)).geturl()
    name, is_mt5 = account.server.name, account.mt_version == 5
    query = {"servers": name, "trade_server": name, "login": account.login, "lang": language}
    return f"{PUBLIC_MT5 if is_mt5 else PUBLIC_MT4}?{urlencode(query)}&startup_version={5 if is_mt5 else 4}"


def origins_of(url: str) -> list[str]:
    """Return the addresses that the terminal loads from. The older public address redirects to the newer one."""
    return [url, PUBLIC_MT4] if url.startswith(PUBLIC_MT5) else [url]

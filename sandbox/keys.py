"""The keys that this sandbox accepts: the public ones, or fresh ones for a rehearsal, which come from SANDBOX_SEED.

A fresh key holds the word "rehearsal". Kasir refuses such a key unless it is rehearsing, so no key that the sandbox
accepts can start production.
"""

import hmac
import os
from dataclasses import dataclass
from functools import cache

from sandbox import settings


@dataclass(frozen=True)
class Keys:
    """Each field is named after the variable that holds it."""

    xendit_api_key: str = settings.XENDIT_API_KEY
    xendit_callback_token: str = settings.XENDIT_CALLBACK_TOKEN
    midtrans_server_key: str = settings.MIDTRANS_SERVER_KEY
    midtrans_iris_creator_key: str = settings.IRIS_CREATOR_KEY
    midtrans_iris_approver_key: str = settings.IRIS_APPROVER_KEY
    midtrans_iris_merchant_key: str = settings.IRIS_MERCHANT_KEY
    bca_client_secret: str = settings.BCA_CLIENT_SECRET
    sandbox_mt5_password: str = settings.MT5_PASSWORD


def fresh_keys(seed: str) -> Keys:
    """Derive keys from a seed. They start as the vendors' test keys do."""

    def key(prefix: str) -> str:
        return f"{prefix}rehearsal{hmac.digest(seed.encode(), prefix.encode(), 'sha256')[:16].hex()}"

    return Keys(
        xendit_api_key=key("xnd_development_"),
        xendit_callback_token=key("callback-"),
        midtrans_server_key=key("SB-Mid-server-"),
        midtrans_iris_creator_key=key("IRIS-creator-"),
        midtrans_iris_approver_key=key("IRIS-approver-"),
        midtrans_iris_merchant_key=key("IRIS-merchant-"),
        bca_client_secret=key("bca-"),
        sandbox_mt5_password=key("MT5-"),
    )


@cache
def keys() -> Keys:
    """Return the keys of this process's sandbox."""
    seed = os.environ.get("SANDBOX_SEED")
    return fresh_keys(seed) if seed else Keys()

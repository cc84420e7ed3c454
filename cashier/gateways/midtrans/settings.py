from typing import Annotated, Literal

from pydantic import BeforeValidator, SecretStr
from pydantic_settings import NoDecode, SettingsConfigDict

from cashier.gateways.settings import BaseUrl, GatewaySettings


def _split_commas(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


VaBank = Literal["bca", "bni", "bri", "mandiri", "permata"]

IRIS_BANK_CODES = {
    bank: bank
    for bank in (
        *("bca", "mandiri", "bri", "bni", "bsi", "cimb", "permata", "danamon", "btn", "allo", "btpn", "bukopin", "dbs"),
        *("jago", "maybank", "muamalat", "ocbc", "panin", "seabank", "sinarmas", "uob", "bjb", "bali", "dki", "jateng"),
        *("jatim", "nagari", "sulselbar", "sumsel_babel", "sumut", "gopay", "ovo"),
    )
} | {"mega": "mega_tbk", "neo": "yudha_bhakti", "blu": "bcad"}


class MidtransSettings(GatewaySettings):
    model_config = SettingsConfigDict(env_prefix="MIDTRANS_")
    all_or_none = ("iris_creator_key", "iris_approver_key", "iris_merchant_key")

    url: BaseUrl = "https://api.midtrans.com"
    """The Core API's address. For test keys, `https://api.sandbox.midtrans.com`."""
    server_key: SecretStr
    """The Core API's key."""
    reusable_va_banks: Annotated[frozenset[VaBank], NoDecode, BeforeValidator(_split_commas)] = frozenset()
    """The banks with open-amount, multi-use VAs on your contract, as in `bca,bni`."""
    iris_url: BaseUrl = "https://app.midtrans.com/iris/api/v1"
    """Iris's address. For test keys, the same path on `app.sandbox.midtrans.com`."""
    iris_creator_key: SecretStr = SecretStr("")
    """The key that creates payouts. The three Iris keys together turn payouts on."""
    iris_approver_key: SecretStr = SecretStr("")
    """The key that approves payouts."""
    iris_merchant_key: SecretStr = SecretStr("")
    """The key that verifies Iris's notifications."""
    iris_bank_codes: dict[str, str] = IRIS_BANK_CODES
    """JSON that replaces the table from Kasir's bank keys to Iris's codes, as in `{"bca": "bca"}`."""

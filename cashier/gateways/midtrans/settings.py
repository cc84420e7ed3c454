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
    server_key: SecretStr
    reusable_va_banks: Annotated[frozenset[VaBank], NoDecode, BeforeValidator(_split_commas)] = frozenset()
    iris_url: BaseUrl = "https://app.midtrans.com/iris/api/v1"
    iris_creator_key: SecretStr = SecretStr("")
    iris_approver_key: SecretStr = SecretStr("")
    iris_merchant_key: SecretStr = SecretStr("")
    iris_bank_codes: dict[str, str] = IRIS_BANK_CODES

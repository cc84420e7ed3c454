from typing import Annotated, Literal

from pydantic import BeforeValidator, SecretStr
from pydantic_settings import NoDecode, SettingsConfigDict

from cashier.gateways.settings import BaseUrl, GatewaySettings


def _split_commas(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


VaBank = Literal["bca", "bni", "bri", "mandiri", "permata"]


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
    iris_bank_codes: dict[str, str] = {  # noqa: RUF012 (pydantic copies it)
        bank: bank for bank in ("bca", "mandiri", "bri", "bni", "cimb", "permata", "danamon", "btn", "gopay", "ovo")
    }

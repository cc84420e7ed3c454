from pydantic import SecretStr
from pydantic_settings import SettingsConfigDict

from cashier.gateways.settings import BaseUrl, GatewaySettings


class XenditSettings(GatewaySettings):
    model_config = SettingsConfigDict(env_prefix="XENDIT_")

    url: BaseUrl = "https://api.xendit.co"
    api_key: SecretStr
    callback_token: SecretStr
    payout_routing: dict[str, tuple[str, str]] = {  # noqa: RUF012 (pydantic copies it)
        "bca": ("SWIFT", "CENAIDJA"),
        "mandiri": ("SWIFT", "BMRIIDJA"),
        "bri": ("SWIFT", "BRINIDJA"),
        "bni": ("SWIFT", "BNINIDJA"),
        "bsi": ("SWIFT", "BSMDIDJA"),
        "cimb": ("SWIFT", "BNIAIDJA"),
        "permata": ("SWIFT", "BBBAIDJA"),
        "danamon": ("SWIFT", "BDINIDJA"),
        "btn": ("SWIFT", "BTANIDJA"),
        "gopay": ("WALLET", "ID_GOPAY"),
        "ovo": ("WALLET", "ID_OVO"),
        "dana": ("WALLET", "ID_DANA"),
        "shopeepay": ("WALLET", "ID_SHOPEEPAY"),
        "linkaja": ("WALLET", "ID_LINKAJA"),
    }
    payout_source_of_fund: str = "INVESTMENT"
    payout_purpose_code: str = "OTHER"
    payout_city: str = "Jakarta"
    payout_street: str = "Jakarta"

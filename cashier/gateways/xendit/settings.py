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
        "allo": ("SWIFT", "ALOBIDJA"),
        "blu": ("SWIFT", "BBLUIDJA"),
        "btpn": ("SWIFT", "SUNIIDJA"),
        "bukopin": ("SWIFT", "BBUKIDJA"),
        "dbs": ("SWIFT", "DBSBIDJA"),
        "jago": ("SWIFT", "JAGBIDJA"),
        "maybank": ("SWIFT", "IBBKIDJA"),
        "mega": ("SWIFT", "MEGAIDJA"),
        "muamalat": ("SWIFT", "MUABIDJA"),
        "neo": ("SWIFT", "YUDBIDJ1"),
        "ocbc": ("SWIFT", "NISPIDJA"),
        "panin": ("SWIFT", "PINBIDJA"),
        "seabank": ("SWIFT", "SSPIIDJA"),
        "sinarmas": ("SWIFT", "SBJKIDJA"),
        "uob": ("SWIFT", "BBIJIDJA"),
        "bjb": ("SWIFT", "PDJBIDJA"),
        "bali": ("SWIFT", "ABALIDBS"),
        "dki": ("SWIFT", "BDKIIDJ1"),
        "jateng": ("SWIFT", "PDJGIDJ1"),
        "jatim": ("SWIFT", "PDJTIDJ1"),
        "nagari": ("SWIFT", "PDSBIDJ1"),
        "sulselbar": ("SWIFT", "PDWSIDJA"),
        "sumsel_babel": ("SWIFT", "BSSPIDSP"),
        "sumut": ("SWIFT", "PDSUIDJ1"),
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

from pydantic import SecretStr
from pydantic_settings import SettingsConfigDict

from cashier.gateways.settings import BaseUrl, GatewaySettings


class XenditSettings(GatewaySettings):
    model_config = SettingsConfigDict(env_prefix="XENDIT_")

    url: BaseUrl = "https://api.xendit.co"
    """The address of Xendit's API."""
    api_key: SecretStr
    """The secret key. Its prefix chooses test or live."""
    callback_token: SecretStr
    """The token that verifies webhooks."""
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
    """JSON that replaces the table of banks, as in `{"bca": ["SWIFT", "CENAIDJA"]}`. `{}` turns payouts off."""
    payout_source_of_fund: str = "INVESTMENT"
    """The source of funds that every payout declares."""
    payout_purpose_code: str = "OTHER"
    """The purpose that every payout declares."""
    payout_city: str = "Jakarta"
    """Sent as every recipient's city."""
    payout_street: str = "Jakarta"
    """Sent as every recipient's street."""

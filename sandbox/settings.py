"""The sandbox's credentials, which are public, and the settings that point Kasir at it."""

HOST = "127.0.0.1"

MT5_MANAGER = 1000
MT5_PASSWORD = "Password1"
MT5_GROUP_CURRENCIES = {"real\\std": "USD", "real\\cent": "USC", "real\\idr": "IDR", "demo\\std": "USD"}
MT5_UTC_OFFSET_SECONDS = 3 * 3600

XENDIT_API_KEY = "xnd_development_sandbox"
XENDIT_CALLBACK_TOKEN = "sandbox-callback-token"

MIDTRANS_SERVER_KEY = "SB-Mid-server-sandbox"
MIDTRANS_REUSABLE_VA_BANKS = ("bca", "bni", "bri", "permata")
IRIS_CREATOR_KEY = "IRIS-creator-sandbox"
IRIS_APPROVER_KEY = "IRIS-approver-sandbox"
IRIS_MERCHANT_KEY = "IRIS-merchant-sandbox"


def kasir_environment(url: str, smtp_port: int) -> dict[str, str]:
    return {
        "XENDIT_URL": f"{url}/xendit",
        "XENDIT_API_KEY": XENDIT_API_KEY,
        "XENDIT_CALLBACK_TOKEN": XENDIT_CALLBACK_TOKEN,
        "MIDTRANS_URL": f"{url}/midtrans",
        "MIDTRANS_SERVER_KEY": MIDTRANS_SERVER_KEY,
        "MIDTRANS_REUSABLE_VA_BANKS": ",".join(MIDTRANS_REUSABLE_VA_BANKS),
        "MIDTRANS_IRIS_URL": f"{url}/iris/api/v1",
        "MIDTRANS_IRIS_CREATOR_KEY": IRIS_CREATOR_KEY,
        "MIDTRANS_IRIS_APPROVER_KEY": IRIS_APPROVER_KEY,
        "MIDTRANS_IRIS_MERCHANT_KEY": IRIS_MERCHANT_KEY,
        "JISDOR_URL": f"{url}/jisdor/getSubKursJisdor3",
        "SMTP_URL": f"smtp://{HOST}:{smtp_port}",
        "CHAT_WEBHOOK_URL": f"{url}/chat",
    }

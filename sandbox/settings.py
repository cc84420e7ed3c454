"""The sandbox's credentials, which are public, and the settings that point Kasir at it."""

from base64 import b64encode
from decimal import Decimal
from functools import cache

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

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

EVENT_SECRET = "whsec_" + b64encode(b"the sandbox's public event secret").decode()

BANK_ACCOUNTS = {"bca": "0000000001", "mandiri": "0000000000003", "bri": "000000000000004", "bni": "0000000005"}
BANK_HOLDER = "CONTOH BERJANGKA PT"
BANK_OPENING_BALANCE = Decimal(250_000_000)  # of each account
BCA_CLIENT_ID = "sandbox-client"
BCA_CLIENT_SECRET = "sandbox-client-secret"
BCA_PARTNER_ID = "KBBSANDBOX"


@cache
def bca_key() -> rsa.RSAPrivateKey:
    """Return the client's key pair. It comes from two fixed primes, so every process has it with no key file."""
    p, q, e = 15 * 2**1020 + 1627, 13 * 2**1020 + 1125, 65537
    d = pow(e, -1, (p - 1) * (q - 1))
    numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), rsa.RSAPublicNumbers(e, p * q))
    return numbers.private_key(unsafe_skip_rsa_key_validation=True)


def kasir_environment(url: str, smtp_port: int) -> dict[str, str]:
    pem = bca_key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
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
        "BCA_URL": f"{url}/bca",
        "BCA_CLIENT_ID": BCA_CLIENT_ID,
        "BCA_CLIENT_SECRET": BCA_CLIENT_SECRET,
        "BCA_PRIVATE_KEY": pem.replace("\n", "\\n"),
        "BCA_PARTNER_ID": BCA_PARTNER_ID,
        "JISDOR_URL": f"{url}/jisdor/getSubKursJisdor3",
        "SMTP_URL": f"smtp://{HOST}:{smtp_port}",
        "CHAT_WEBHOOK_URL": f"{url}/chat",
    }

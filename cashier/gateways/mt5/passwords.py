import secrets
from hashlib import md5

PASSWORD_LENGTH = 16  # the most that MT5 takes, so it meets any group's minimum
# No look-alikes, and no symbol that the Web API escapes.
CHARACTER_CLASSES = ("abcdefghijkmnpqrstuvwxyz", "ABCDEFGHJKLMNPQRSTUVWXYZ", "23456789", "!#@*")


def new_password() -> str:
    """Return a random trading password with all four of the character classes that MT5 demands."""
    characters = [secrets.choice(characters) for characters in CHARACTER_CLASSES]
    characters += [secrets.choice("".join(CHARACTER_CLASSES)) for _ in range(PASSWORD_LENGTH - len(characters))]
    secrets.SystemRandom().shuffle(characters)
    return "".join(characters)


def answer_challenge(password: str, challenge: bytes) -> str:
    """Return the proof of the API password that each side gives during sign-in."""
    password_hash = md5(md5(password.encode("utf-16-le")).digest() + b"WebAPI").digest()
    return md5(password_hash + challenge).hexdigest()

"""Files that hold secrets."""

import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read, and that a reader never sees half written."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
    Path(draft.name).replace(path)


def kept_secret(path: Path, generate: Callable[[], str] = secrets.token_hex) -> str:
    """Return the secret in this file, generating it on first use."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(path, generate())
    return path.read_text(encoding="utf-8").strip()

"""The gateway's own tokens, which are JWTs, and the file of the secret that signs them."""

import logging
import os
import secrets
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import jwt

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.http import Role
from inkgate_schemas.limits import MAX_ID_LENGTH

log = logging.getLogger(__name__)

ALGORITHM = "HS256"
ISSUER = AUDIENCE = "inkgate"
LIFETIME_S = 90 * 24 * 3600
# A token that is bound to a user is meant for that customer's browser.
BOUND_LIFETIME_S = 3600

_MIN_KEY_BYTES = 32


def new_key() -> bytes:
    """Make a secret."""
    return secrets.token_urlsafe(_MIN_KEY_BYTES).encode()


def load_key(path: Path) -> bytes:
    """Read a key file, having made it if there is none."""
    if not path.exists():
        _create_key(path)
    # The file's group is trusted, since Kubernetes opens a volume's files to the pod's `fsGroup`.
    if path.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH):
        raise InkgateError(
            f"Every user can read or change the key {path}: run chmod 600 on it,"
            " or mount its Secret with defaultMode 0440"
        )
    key = path.read_bytes().strip()
    if len(key) < _MIN_KEY_BYTES or key.startswith((b"-----BEGIN", b"ssh-", b"{")):
        raise InkgateError(f"{path} is not a key file: name a new file, and one will be made")
    return key


def issue_token(
    key: bytes, role: str, name: str, user: str | None = None, valid_for_s: float | None = None
) -> str:
    """Sign a token. A till's `name` is its `device_id`, and `user` limits it to that user."""
    for option, value in (("name", name), ("user", user)):
        if value is not None and not (0 < len(value) <= MAX_ID_LENGTH and value.isprintable()):
            raise InkgateError(f"A token's {option} has 1 to {MAX_ID_LENGTH} printable characters")
    if valid_for_s is None:
        valid_for_s = LIFETIME_S if user is None else BOUND_LIFETIME_S
    now = time.time()
    claims = {
        "iss": ISSUER,
        "aud": AUDIENCE,
        "sub": name,
        "role": Role(role),
        "jti": secrets.token_hex(12),
        # With its fraction, so that a token made just after a revocation is not caught by it.
        "iat": now,
        "exp": round(now + valid_for_s),
    }
    return jwt.encode(claims if user is None else claims | {"user": user}, key, ALGORITHM)


def _create_key(path: Path) -> None:
    """Create a key file that appears whole and private. If two processes race, one key wins."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(new_key() + b"\n")
        draft.flush()
        os.fsync(draft.fileno())
        path.hardlink_to(draft.name)
        log.warning("Made the new key %s. Keep it secret, and give it to every gateway.", path)

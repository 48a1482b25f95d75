"""`inkgate token` issues and revokes the gateway's tokens."""

import re
from typing import Annotated

import typer

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.http import Role
from inkgate_streams.settings import Keys

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def token(
    keys: Keys,
    role: Annotated[Role | None, typer.Option(help="What the holder may do.")] = None,
    name: Annotated[
        str | None, typer.Option(help="Who holds it. A till's name is its device_id.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="Make it good for this user alone.")] = None,
    valid_for: Annotated[
        str | None, typer.Option(help="Such as 15m, 12h or 30d. It is 90d, or 1h with --user.")
    ] = None,
    revoke: Annotated[
        str | None, typer.Option(metavar="TOKEN", help="Revoke this token instead.")
    ] = None,
    revoke_name: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Revoke all tokens issued so far under this name."),
    ] = None,
) -> None:
    """Print a token for the gateway, or revoke one."""
    from inkgate_streams.gateway import revocations, tokens

    if revoke is None and revoke_name is None:
        if not keys.key or role is None or name is None:
            raise InkgateError("A token needs --key, --role and --name")
        valid_for_s = None if valid_for is None else _seconds(valid_for)
        print(tokens.issue_token(tokens.load_key(keys.key[0]), role, name, user, valid_for_s))
        if len(keys.key) > 1:
            typer.echo(f"Signed with the first key, {keys.key[0]}", err=True)
        return
    if role or name or user or valid_for or "" in (revoke, revoke_name):
        raise InkgateError("To revoke, give a token or a name, and no options of a new token")
    if not (keys.revoked or (keys.key and all(key.is_file() for key in keys.key))):
        raise InkgateError("To revoke, give the gateway's own --key file, or its --revoked file")
    for path in keys.revoked_paths:
        if revoke:
            revocations.revoke_token(path, revoke)
        if revoke_name:
            revocations.revoke_name(path, revoke_name)
        print(f"Revoked on every gateway that reads {path}")


def _seconds(duration: str) -> int:
    if found := re.fullmatch(r"([1-9]\d{0,8})([smhd])", duration):
        return int(found[1]) * _SECONDS[found[2]]
    raise InkgateError("--valid-for takes a number and s, m, h or d, such as 15m")

"""Turns groups of settings into options and `INKGATE_*` variables, so each is defined once."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

import msgspec
import typer

from inkgate_schemas.errors import InkgateError

OPTION = 2


def variable(setting: str) -> str:
    """Name the environment variable of a setting."""
    return f"INKGATE_{setting.upper()}"


def precedence(context: typer.Context, setting: str) -> int:
    """Rank where a setting came from: an option, then a variable, then a default."""
    source = context.get_parameter_source(setting)
    return {"COMMANDLINE": OPTION, "ENVIRONMENT": 1}.get(source.name if source else "", 0)


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Spread each parameter that is a msgspec Struct into one option for each of its fields.

    A field is declared as `Annotated[type, Meta(description=..., bounds)] = default`.
    """
    own: list[inspect.Parameter] = []
    groups: dict[str, type[msgspec.Struct]] = {}
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(parameter.annotation, msgspec.StructMeta):
            groups[parameter.name] = parameter.annotation  # type: ignore[assignment]
        else:
            own.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def spread(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = _checked(group, {f: values.pop(f) for f in group.__struct_fields__})
        command(**values)

    options = [_option(f, g) for g in groups.values() for f in msgspec.structs.fields(g)]
    spread.__signature__ = inspect.Signature(own + options)  # type: ignore[attr-defined]
    spread.__annotations__ = {p.name: p.annotation for p in own + options}
    return spread


def _option(field: msgspec.structs.FieldInfo, group: type) -> inspect.Parameter:
    kind, meta = get_args(field.type)
    if get_origin(kind) is Annotated:
        kind = get_args(kind)[0]
    option = typer.Option(
        help=meta.description, envvar=variable(field.name), rich_help_panel=group.__name__
    )
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=field.default,
        annotation=Annotated[kind, option],
    )


def _checked(group: type[msgspec.Struct], values: dict[str, Any]) -> msgspec.Struct:
    try:
        return msgspec.convert(values, group)
    except msgspec.ValidationError as error:
        cause, _, field = str(error).partition(" - at `$.")
        option = f"--{field.rstrip('`').replace('_', '-')}: " if field else ""
        raise InkgateError(f"{option}{cause}") from None

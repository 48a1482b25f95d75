"""The `--budget` option, which `train`, `calibrate` and `evaluate` share."""

from typing import Annotated

import typer

from inkgate_schemas.errors import InkgateError


def _checked(budget: float) -> float:
    if not 0 < budget <= 0.5:
        raise InkgateError("--budget is a share above 0 and up to 0.5, such as 0.05 for 5%")
    return budget


Budget = Annotated[
    float,
    typer.Option(help="The share of first tries to ask for again, up to 0.5.", callback=_checked),
]

"""An error whose advice makes sense on the command line, and not over HTTP."""

from inkgate_schemas.errors import InkgateError


class HintedError(InkgateError):
    """A cause that every caller is told, followed by a hint that names a command or an option."""

    def __init__(self, cause: str, hint: str) -> None:
        super().__init__(cause, hint)
        self.cause = cause

    def __str__(self) -> str:
        return "".join(self.args)

"""An error whose advice is worded for the command line, and again for a request over HTTP."""

import re

from inkgate_schemas.errors import InkgateError

NAME_THE_COLUMNS = ": name columns that have no header with --columns, as in x,y,t,-,pressure"


class HintedError(InkgateError):
    """A cause that every caller is told, followed by a hint that names a command or an option."""

    def __init__(self, cause: str, hint: str) -> None:
        super().__init__(cause, hint)
        self.cause, self.hint = cause, hint

    def __str__(self) -> str:
        return self.cause + self.hint

    def in_a_request(self) -> str:
        """Word the error with a request's fields in place of options, and with no command."""
        hint, options = re.subn(r"--([\w-]+)", lambda m: f"`{m[1].replace('-', '_')}`", self.hint)
        return self.cause + (hint if options else "")

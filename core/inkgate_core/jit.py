"""The two decorators with which numba compiles the core's loops.

Python calls a `kernel`, and compiled code calls a `subroutine`, which is quicker to compile. Where
both need a function, it is a subroutine, and Python calls `kernel(function)`.
"""

import hashlib
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event
from numba.extending import register_jitable

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_SOURCE_HASH = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:12]

_OPTIONS: dict[str, Any] = {
    # Division by zero gives an infinity or NaN, as in NumPy.
    "error_model": "numpy",
    # A call counts references to each array, which inlining spares.
    "forceinline": True,
    # Nothing calls these functions from C, and they hold no array expressions to rewrite.
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


def kernel(function: Function) -> Function:
    """Compile a function over arrays at its first call, and cache the machine code."""
    # Machine code includes the functions and constants of other files, whose edits numba misses.
    # It names cache files after the function, so any edit to the package gives new names.
    function.__qualname__ += f"_{_SOURCE_HASH}"
    options: dict[str, Any] = _OPTIONS | {"fastmath": False}
    try:
        # Numba caches beside the module, or in the user's cache folder if that is read-only.
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        # Neither can be written, and NUMBA_CACHE_DIR is unset: compile in each process.
        return cast(Function, numba.njit(**options)(function))


@overload
def subroutine(function: Function, /) -> Function: ...
@overload
def subroutine(*, vectorised: bool) -> Callable[[Function], Function]: ...
def subroutine(function: Any = None, /, *, vectorised: bool = False) -> Any:
    """Compile a function into each kernel that calls it. Called from Python, it is not compiled.

    In a `vectorised` one the compiler may reorder sums and assume finite numbers, which vector
    instructions need.
    """
    if function is None:
        return partial(subroutine, vectorised=vectorised)
    return register_jitable(**_OPTIONS, fastmath=vectorised)(function)


class _CompileNotice(event.Listener):
    """Logs one line when the first kernel is not found in the cache."""

    has_logged = False

    def on_start(self, started: Any) -> None:
        name = started.data["dispatcher"].py_func.__qualname__
        if name.endswith(_SOURCE_HASH) and not self.has_logged:
            self.has_logged = True
            log.info("compiling for this machine, which takes up to a minute and is done once")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())  # type: ignore[no-untyped-call]

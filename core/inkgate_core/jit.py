"""The one way that kernels are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_SOURCE_HASH = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:12]


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, vectorised: bool) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, vectorised: bool = False) -> Any:
    """Compile a function over arrays at its first call, and cache the machine code.

    Division follows NumPy: by zero it gives an infinity or NaN. A `vectorised` kernel lets the
    compiler reorder sums and assume finite numbers, which vector instructions need.
    """

    def compiled(function: Function) -> Function:
        options: dict[str, Any] = {"error_model": "numpy", "fastmath": vectorised}
        # A call between kernels counts references to each array, which inlining spares.
        options["forceinline"] = True
        # Nothing calls kernels from C, and that wrapper takes time to compile.
        options["no_cfunc_wrapper"] = True
        # Machine code includes the kernels and constants of other files, whose edits numba misses.
        # It names cache files after the function, so any edit to the package gives new names.
        function.__qualname__ += f"_{_SOURCE_HASH}"
        try:
            # Numba caches beside the module, or in the user's cache folder if that is read-only.
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:
            # Neither can be written, and NUMBA_CACHE_DIR is unset: compile in each process.
            return cast(Function, numba.njit(**options)(function))

    return compiled if function is None else compiled(function)

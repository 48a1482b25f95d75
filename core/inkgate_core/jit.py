"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, vectorised: bool) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, vectorised: bool = False) -> Any:
    """Compile a function over arrays at its first call, and cache the machine code.

    Division follows NumPy: by zero it gives an infinity or NaN. A `vectorised` kernel lets the
    compiler reorder sums and assume finite numbers, which vector instructions need.

    The cache notices edits to a kernel's own file only. After editing a kernel or a constant that
    kernels in other files use, delete the `*.nbi` files.
    """

    def compiled(function: Function) -> Function:
        options: dict[str, Any] = {"error_model": "numpy", "fastmath": vectorised}
        # Nothing calls kernels from C, and that wrapper takes time to compile.
        options["no_cfunc_wrapper"] = True
        try:
            # Numba caches beside the module, or in the user's cache folder if that is read-only.
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:
            # Neither can be written, and NUMBA_CACHE_DIR is unset: compile in each process.
            return cast(Function, numba.njit(**options)(function))

    return compiled if function is None else compiled(function)

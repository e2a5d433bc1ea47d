"""A failed allocation as a message, whichever library it failed in."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# torch's CPU allocator, CUDA's libraries and MuJoCo have no exception type for it.
_WORDING = re.compile("out of memory|allocate memory|not enough memory|bad_alloc|ALLOC_FAILED")


@contextmanager
def failed_allocations_as(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind:
        raise
    except Exception as error:
        if not (isinstance(error, MemoryError) or _WORDING.search(str(error))):
            raise
        detail = str(error).partition("\n")[0]
        raise kind(
            "Out of memory. Use fewer environments or steps, a shorter history, smaller networks "
            f"or more minibatches. {detail}".strip()
        ) from error

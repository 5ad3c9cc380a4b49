"""A NumPy view of a tensor that is offered through DLPack. `np.from_dlpack` refuses bf16 and the 8-bit floats."""

import numpy as np

from gpudesc.findings import bad_argument
from gpudesc.memory.dlpack import Exported, SupportsDLPack
from gpudesc.run.values import Array

_CPU, _PINNED = 1, 3


def array_from_dlpack(value: SupportsDLPack, name: str) -> Array:
    try:
        is_on_cpu = value.__dlpack_device__()[0] in (_CPU, _PINNED)
    except (BufferError, RuntimeError, ValueError) as error:
        raise bad_argument(f"{name} does not share its memory: {error}") from None
    if not is_on_cpu:
        raise bad_argument(f"{name} lies on a GPU", "Copy it to the CPU first, as tensor.cpu() does.")
    return np.asarray(Exported(value, name))

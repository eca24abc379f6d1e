"""What a stage may use besides its elements: scratch files for a shuffle, and a run's lease."""

import pickle
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from schemas.layout import create_data_name
from transforms.io.directory import Directory

# Smaller values are shuffled as they are. The local runner keeps several copies of a shuffle in memory, and
# no runner takes an element over 2 GiB.
MIN_SPILLED_BYTES = 1 << 20


class Workspace:
    """The default for a stage that is applied alone: no scratch files and no lease. `Run` has both."""

    def spill(self, value: Any, nbytes: int) -> Any:
        """Prepare `value`, of about `nbytes`, for a shuffle. `restore` undoes it."""
        return value

    def guard_step(self) -> AbstractContextManager[None]:
        """A context for one piece of a worker's work."""
        return nullcontext()


IN_MEMORY = Workspace()


@dataclass(frozen=True)
class SpilledValue:
    """A value whose arrays are in a scratch file. No manifest names it, so the run deletes it when it ends.

    The file holds raw buffers only. The pickle stays in the element, since whoever can write to the output
    could otherwise run code on the workers.
    """

    directory: Directory
    name: str
    pickled: bytes
    buffer_sizes: tuple[int, ...]

    @classmethod
    def write(cls, directory: Directory, value: Any) -> SpilledValue:
        name, buffers = create_data_name("spilled", "bin"), list[pickle.PickleBuffer]()
        pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
        with directory.create(name, durable=False) as file:
            for buffer in buffers:
                file.write(buffer.raw())
        return cls(directory, name, pickled, tuple(buffer.raw().nbytes for buffer in buffers))


def restore(value: Any) -> Any:
    """The value that was passed to `Workspace.spill`."""
    if not isinstance(value, SpilledValue):
        return value
    buffers = [bytearray(size) for size in value.buffer_sizes]
    with value.directory.open(value.name) as file:
        if sum(map(file.readinto, buffers)) != sum(value.buffer_sizes):
            raise OSError(f"{value.directory.get_path(value.name)} is truncated")
    return pickle.loads(value.pickled, buffers=buffers)

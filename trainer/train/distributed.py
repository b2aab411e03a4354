"""The processes of one run. Without torchrun, the group is this process alone."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed, nn

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.nets.precision import best_device

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class ProcessGroup:
    """The processes that train one network together, as one of them sees it."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """Whether this is the process that keeps time, scores and writes. Other machines need no shared disk."""
        return self.rank == 0

    def broadcast(self, value: _Value) -> _Value:
        """Return the leader's value, in every process."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def leader_first(self, work: Callable[[], _Value]) -> _Value:
        """Run `work` in the leader, and then in the others. It is for work that fills a cache."""
        if self.is_leader:
            result = work()
            self.broadcast(None)
            return result
        self.broadcast(None)  # waits for the leader
        return work()

    def data_parallel(self, model: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(model) if self.size > 1 else model


@contextmanager
def join_process_group() -> Iterator[ProcessGroup]:
    device = best_device()
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(device)
        return
    if device.type == "cuda":
        if device.index >= (gpus := torch.cuda.device_count()):
            raise CrabmapError(
                Code.OPTION_INVALID,
                f"each process needs its own GPU, and this machine has {gpus}; give torchrun --nproc-per-node {gpus}",
            )
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=1))
    try:
        yield ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()

"""The processes of a `torchrun` job. Without one there is a single rank, and nothing is exchanged."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1

    def share(self, total: int) -> slice:
        return slice(total * self.rank // self.count, total * (self.rank + 1) // self.count)

    def gather(self, own: Tensor, total: int) -> Tensor:
        """All ranks' shares of rows, in order."""
        everything = own.new_zeros(total, own.shape[1])
        everything[self.share(total)] = own.detach()
        if self.count > 1:
            distributed.all_reduce(everything)
        return everything

    def sum_gradients(self, parameters: Iterable[nn.Parameter]) -> None:
        if self.count > 1:
            gradients = [each.grad for each in parameters if each.grad is not None]
            flat = torch.cat([gradient.flatten() for gradient in gradients])
            distributed.all_reduce(flat)
            for gradient, total in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
                gradient.copy_(total.view_as(gradient))


@contextmanager
def join_ranks(device: torch.device) -> Iterator[Ranks]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Ranks()
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()

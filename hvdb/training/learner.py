"""A backbone with its head, and one step of training them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from hvdb.training.backbones import Backbone
from hvdb.training.metric import Head
from hvdb.training.ranks import Ranks
from hvdb.training.towers import Normalize

_WEIGHT_DECAY = 0.01
_MAX_GRADIENT_NORM = 3


class Learner(nn.Module):
    """It stays in evaluation mode. The paper's ViTs have no dropout, and frozen batch statistics keep an
    image's embedding independent of its batch, which gradient caching relies on."""

    def __init__(
        self, backbone: Backbone, head: Head, device: torch.device, ranks: Ranks, lr: float, head_lr: float
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.normalize = backbone, head, Normalize(backbone.preprocess)
        self.device, self.ranks = device, ranks
        backbone.freeze_patch_embedding()
        self.to(device).eval()
        groups = [{"params": backbone.parameters(), "lr": lr}, {"params": head.parameters(), "lr": head_lr}]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=_WEIGHT_DECAY)
        self._is_mixed = device.type == "cuda"
        needs_fp16 = self._is_mixed and not torch.cuda.is_bf16_supported(including_emulation=False)
        self._half = torch.float16 if needs_fp16 else torch.bfloat16
        self._scaler = torch.GradScaler(device.type, enabled=needs_fp16)

    def features(self, pixels: Tensor, *, exact: bool = False) -> Tensor:
        with torch.autocast(self.device.type, self._half, enabled=self._is_mixed and not exact):
            features: Tensor = self.backbone(self.normalize(pixels.to(self.device)))
        return features.float()

    def forward(self, pixels: Tensor) -> Tensor:
        points: Tensor = self.head(self.features(pixels))
        return points

    def backward(self, pixels: Tensor, total: int, loss_of: Callable[[Tensor], Tensor], chunk: int) -> float:
        """Set the gradients of a batch of `total` images, of which `pixels` is this rank's share.

        Gradient caching: the loss is differentiated with respect to the embeddings first. Each chunk is
        then run again to carry its part back, so only one chunk's activations are held at a time.
        """
        self.optimizer.zero_grad()
        chunks = pixels.split(chunk)
        with torch.set_grad_enabled(len(chunks) == 1):
            own = torch.cat([self(each) for each in chunks])
        points = self.ranks.gather(own, total).requires_grad_()
        loss = loss_of(points)
        (slopes,) = torch.autograd.grad(loss, points)
        for each, slope in zip(chunks, slopes[self.ranks.share(total)].split(chunk), strict=True):
            self._scaler.scale(((own if own.requires_grad else self(each)) * slope).sum()).backward()
        self.ranks.sum_gradients(self.parameters())
        return loss.item()

    def step(self) -> None:
        self._scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.parameters(), _MAX_GRADIENT_NORM)
        self._scaler.step(self.optimizer)
        self._scaler.update()

"""Other people's implementations, which the tests compare with."""

from unittest.mock import patch

import torch

# geoopt decorates its functions with TorchScript, which PyTorch has removed. They run as well without it.
with patch.object(torch.jit, "script", lambda function: function, create=True):
    import geoopt

__all__ = ["geoopt"]

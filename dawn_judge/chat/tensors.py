"""Shift logits that PyTorch holds. The shared table stays on their device, as bits."""

import numpy as np
import torch

from dawn.schemes.chat.serving import ServedTint, Shifter

_SIGNS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32) * 2 - 1


class TensorShifter(Shifter):
    def __init__(self, tint: ServedTint, width: int, device: torch.device) -> None:
        self._device = device
        self._signs_of_byte = self.placed(_SIGNS_OF_BYTE)
        super().__init__(tint, width)

    def placed(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._device)

    def signs(self, packed: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.embedding(packed.int(), self._signs_of_byte).flatten(1)

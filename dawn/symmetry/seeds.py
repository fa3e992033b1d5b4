"""An initialisation seed, and the weights that it stands for."""

import math
from hashlib import sha3_256, shake_256
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from dawn import commitments, limits
from dawn.messages import Address, Hex32, Message


class Tensor(Message):
    """A dense or convolutional layer's weights, as (outputs, inputs, ...)."""

    name: str = Field(pattern=r"^[!-~]{1,200}$")
    shape: tuple[Annotated[int, Field(ge=1)], ...] = Field(min_length=2, max_length=5)
    seeded: bool = True  # false: it came from a pretrained base


class Seed(Message):
    version: Literal[1] = 1
    owner: Address
    seed: Hex32 = Field(repr=False)
    tensors: list[Tensor] = Field(min_length=1, max_length=limits.SEED_TENSORS)

    def expand(self, tensor: Tensor) -> np.ndarray:
        """Independent uniform values with mean 0 and variance 1.

        They depend on the whole list of tensors. Otherwise a forger could try names for one layer
        at a time, and add up its luck.
        """
        content = b"dawn/v1/initialisation\0" + self._digest() + tensor.name.encode()
        numbers = np.frombuffer(shake_256(content).digest(2 * math.prod(tensor.shape)), "<u2")
        return ((numbers - 32767.5) * (math.sqrt(3) / 32768)).astype(np.float32).reshape(tensor.shape)

    def commitment(self, salt: bytes) -> bytes:
        return commitments.commit("seed", self.owner, salt, self._digest())

    def _digest(self) -> bytes:
        lines = (
            f"{tensor.name} {'x'.join(map(str, tensor.shape))} {int(tensor.seeded)}\n"
            for tensor in self.tensors
        )
        return sha3_256(bytes.fromhex(self.owner[2:] + self.seed) + "".join(lines).encode()).digest()

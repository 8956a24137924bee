"""A replay buffer for stacks of frames that stores each frame once.

A transition holds its two stacks as the numbers of their frames. Consecutive stacks overlap, so a transition brings
about one new frame. Frames are recognised by their content, which is why episode ends, the padding after a reset and
n-step windows need no special cases.
"""

import hashlib
from typing import Any

import numpy as np
import torch

RECENT = 256  # a frame is shared if it is among this many of the latest; an older one is stored again
BLOCK = 1024  # frames in each block of memory


class Frames:
    """Numbers frames in their order of arrival, and keeps them in blocks."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self.count = shape, 0
        self.blocks: dict[int, np.ndarray] = {}
        self.recent: dict[str, int] = {}  # from a frame's digest to its number, oldest first

    def number(self, frame: np.ndarray) -> int:
        digest = hashlib.sha256(frame.tobytes()).hexdigest()
        if digest not in self.recent:
            if self.count % BLOCK == 0:
                self.blocks[self.count // BLOCK] = np.zeros((BLOCK, *self.shape), np.uint8)
            self.blocks[self.count // BLOCK][self.count % BLOCK] = frame
            self.recent[digest], self.count = self.count, self.count + 1
            if len(self.recent) > RECENT:
                del self.recent[next(iter(self.recent))]
        return self.recent[digest]

    def forget_before(self, number: int) -> None:
        while (oldest := next(iter(self.blocks))) < number // BLOCK:
            del self.blocks[oldest]

    def stacks(self, numbers: torch.Tensor) -> torch.Tensor:
        frames = [self.blocks[number // BLOCK][number % BLOCK] for number in numbers.flatten().tolist()]
        return torch.from_numpy(np.array(frames)).view(*numbers.shape, *self.shape)


def frame_buffer(plain: Any, capacity: int, shape: tuple[int, ...], device: str) -> Any:
    """A script's own ReplayBuffer, which then holds the frames' numbers where it would hold the pixels."""

    class FrameBuffer(plain):
        def __init__(self) -> None:
            super().__init__(capacity, np.zeros(shape[0], np.int64), np.array(0), device)
            self.frames = Frames(shape[1:])

        def add(self, obs: np.ndarray, action: int, reward: float, next_obs: np.ndarray, *rest: Any) -> None:
            numbers, next_numbers = ([self.frames.number(frame) for frame in stack] for stack in (obs, next_obs))
            super().add(numbers, action, reward, next_numbers, *rest)
            # No transition in the buffer reaches further back than RECENT frames before the oldest one's first frame.
            oldest = self.columns[0][self.added % len(self), 0]
            self.frames.forget_before(int(oldest) - RECENT - 2 * len(obs))

        def batch(self, indices: np.ndarray) -> Any:
            batch = super().batch(indices)
            obs, next_obs = (self.frames.stacks(numbers).to(self.device) for numbers in (batch.obs, batch.next_obs))
            return batch._replace(obs=obs, next_obs=next_obs)

    return FrameBuffer()

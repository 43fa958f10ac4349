"""Drawing pictures and their objects at random."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from rgbt_tracker_ros.training.scenes.pictures import Picture

T = TypeVar("T")

_TRIES = 200


class Library:
    """Pictures by their kind of label and their camera."""

    def __init__(self, pictures: Sequence[Picture]) -> None:
        self._all = list(pictures)
        self._shelves: dict[tuple[str, bool], list[Picture]] = defaultdict(list)
        for picture in pictures:
            self._shelves[picture.kind, picture.thermal].append(picture)

    def has(self, kind: str) -> bool:
        return bool(self._shelves[kind, False] or self._shelves[kind, True])

    def backdrop(self, random: np.random.Generator, thermal: bool) -> Picture:
        kinds = ("masks", "boxes", "plain") if thermal else ("masks", "boxes")
        return one_of(
            random, one_of(random, [each for kind in kinds if (each := self._shelves[kind, thermal])] or [self._all])
        )

    def labelled(
        self, random: np.random.Generator, kind: str, thermal: bool, read: Callable[[Picture], list[T]]
    ) -> tuple[Picture, list[T]]:
        """A picture with its objects; one of the other camera if this one has none of that kind."""
        for shelf in (self._shelves[kind, thermal], self._shelves[kind, not thermal]):
            for _ in range(_TRIES if shelf else 0):
                if objects := read(picture := one_of(random, shelf)):
                    return picture, objects
        raise ValueError(f"the pictures' {kind} mark no object that is large enough to follow")


def one_of(random: np.random.Generator, things: Sequence[T]) -> T:
    return things[int(random.integers(len(things)))]

"""Where to look for a target that may be elsewhere."""

import math
from collections.abc import Iterator
from itertools import cycle

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.anchor import Anchor, Anchors
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images, joint_bounds
from rgbt_tracker_ros.tracking.targets.recovery.look_alikes import LookAlikes
from rgbt_tracker_ros.tracking.targets.recovery.tile_search import TileSearch

# Places around the expected one, nearest first, in target sizes. The step finds a target within a size of each.
_SWEEP = sorted(
    ((x, y) for x in range(-4, 5, 2) for y in range(-4, 5, 2) if x or y), key=lambda at: math.hypot(at[0], 1.2 * at[1])
)
# Each template search is by the first anchor or the latest, and at a multiple of its size.
_SEARCHES = ((False, 1.0), (False, 1.0), (True, 1.0), (False, 0.6), (False, 1.0), (True, 1.0), (False, 1.65))
# Where it was heading or where it stood, and at what multiple of its size.
_EXPECTATIONS = ((True, 1.0), (False, 1.0), (True, 1.8), (True, 1.0), (False, 1.0), (True, 0.55))
_TURNS = ("expected", "look-alike", "template", "template", "sweep", "template")


class Proposer:
    """Template matching covers the whole image, and the step knows a changed target better."""

    def __init__(self, anchors: Anchors, look_alikes: LookAlikes) -> None:
        self._anchors, self._look_alikes = anchors, look_alikes
        self._searches: dict[tuple[bool, float], TileSearch] = {}
        self._turns, self._kinds = cycle(_TURNS), cycle(_SEARCHES)
        self._sweep, self._expectations = cycle(_SWEEP), cycle(_EXPECTATIONS)

    def propose(self, images: Images, offset: Pair, time: float) -> tuple[Box, Anchor]:
        """A place to check, and the anchor to check it with. `offset` is the scenery's."""
        bounds, latest = joint_bounds(images), self._anchors.latest
        heading = latest.heading(offset, time)
        for box in self._nearby(next(self._turns), latest.place(offset), heading, self._look_alikes.in_sight(offset)):
            if box.intersection(bounds):
                return box, latest
        first, scale = next(self._kinds)
        anchor = self._anchors.first if first and images.keys() <= self._anchors.first.templates.keys() else latest
        if (kind := (anchor is not latest, scale)) not in self._searches:
            sized = heading.resized(scale * anchor.box.width, scale * anchor.box.height)
            self._searches[kind] = TileSearch(sized, bounds)
        cameras = [(anchor.templates[name], image) for name, image in images.items()]
        return self._searches[kind].propose(cameras, heading.centre), anchor

    def _nearby(self, turn: str, place: Box, heading: Box, look_alikes: list[Box]) -> Iterator[Box]:
        if turn == "look-alike":
            yield from look_alikes
        if turn == "expected":
            moves, scale = next(self._expectations)
            yield (heading if moves else place).resized(scale * place.width, scale * place.height)
        elif turn != "template":
            side = math.sqrt(place.area)
            yield from (heading.moved(*(side * each for each in next(self._sweep))) for _ in range(4))

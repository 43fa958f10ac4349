"""Telling look-alikes from the target: whatever was in view beside the target is not the target."""

from collections.abc import Mapping

import numpy as np

from rgbt_tracker_ros.tracking.matching import Matcher
from rgbt_tracker_ros.tracking.sighting import Sighting
from rgbt_tracker_ros.tracking.size import CONTEXT
from rgbt_tracker_ros.tracking.view import Shot

_PIXELS = 150
REACH = 8.0  # Target sizes that the picture covers, at least, each way.
_OWN_REACH = 0.4  # Target sizes within which a match is the target's own.
_CHANCE_MATCH = 0.55  # Anything matches somewhere in a busy picture this well.
_SUSPICION = 2.5  # Confidence lost for each unit by which a rival matches better.


class Surroundings:
    """A coarse picture of a moment when the target was surely at its centre."""

    def __init__(self, shots: Mapping[str, Shot], centre: np.ndarray, size: np.ndarray) -> None:
        self._matcher = Matcher(size)
        self._tiles = {camera: self._matcher.tile(shot, centre, _PIXELS) for camera, shot in shots.items()}

    def belief(self, sighting: Sighting) -> float:
        """The sighting's confidence, lowered where it matches something else in the picture better than the target."""
        matches = [
            (opinion.share, self._matcher.scores(self._tiles[camera], glimpse.patch, glimpse.contrast))
            for opinion in sighting.opinions
            for camera, glimpse in opinion.glimpses.items()
            if camera in self._tiles and opinion.share > 0
        ]
        if not matches:
            return sighting.confidence
        scores = np.average([match for _, match in matches], 0, [share for share, _ in matches])
        reach = _OWN_REACH * self._matcher.side / CONTEXT
        own = slice(round(len(scores) / 2 - reach), round(len(scores) / 2 + reach))
        target = max(float(scores[own, own].max()), _CHANCE_MATCH)
        return sighting.confidence - _SUSPICION * max(float(scores.max()) - target, 0.0)

"""The evidence on which a candidate is judged. Each feature is about 0 to 1, or a bounded logarithm."""

import math
from typing import NamedTuple

import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.anchor import Anchors
from rgbt_tracker_ros.tracking.targets.candidate import CameraResponse, Candidate
from rgbt_tracker_ros.tracking.targets.hypothesis import Hypothesis
from rgbt_tracker_ros.tracking.targets.recovery.distractors import Matches
from rgbt_tracker_ros.tracking.targets.recovery.look_alikes import LookAlikes

# Those of one camera, their distance from that camera's usual ones, and those of the track.
_CAMERA_FEATURES, _TRACK_FEATURES = 40, 27
FEATURES = 2 * _CAMERA_FEATURES + _TRACK_FEATURES
_USUAL_RATE = 0.1


class Evidence(NamedTuple):
    """matches: the anchor's picture against the candidate, for each of its cameras.

    competition: the step's confidence in the other hypothesis. remoteness: from the anchor, in the target's sizes.
    features: (cameras, FEATURES), or None where there is no box network.
    """

    candidate: Candidate
    searched: bool
    competition: float
    remoteness: float
    matches: list[Matches]
    features: np.ndarray | None


class QualityFeatures:
    """One target's. It knows what is usual for that target in each camera."""

    def __init__(self, anchors: Anchors, look_alikes: LookAlikes) -> None:
        self._anchors, self._look_alikes = anchors, look_alikes
        self._first_descriptions = dict(anchors.first.descriptions)
        self._usual: dict[str, np.ndarray] = {}

    def gather(
        self, candidate: Candidate, own: Hypothesis, other: Hypothesis | None, offset: Pair, time: float
    ) -> Evidence:
        """For a candidate of the hypothesis `own`, before that moves to it. `other` is its competitor."""
        picture, cameras = self._anchors.latest.picture, candidate.cameras
        matches = [
            picture.matches(name, seen.patch, candidate.box, offset, own.searched) for name, seen in cameras.items()
        ]
        competition, remoteness = other.match if other else 0.0, picture.distance(candidate.box, offset)
        evidence = Evidence(candidate, own.searched, competition, remoteness, matches, None)
        if not candidate.descriptions:
            return evidence
        track, rows = self._of_track(candidate, own, competition, offset, time), []
        for (name, seen), match in zip(cameras.items(), matches, strict=True):
            values = np.array([*self._of_camera(name, seen, candidate.box, own, offset), *match], np.float32)
            rows.append(np.concatenate([values, values - self._usual.setdefault(name, values), track], None))
        return evidence._replace(features=np.nan_to_num(np.array(rows, np.float32)).clip(-10, 10))

    def accustom(self, evidence: Evidence) -> None:
        """Take this as usual: the tracker is sure of it."""
        if evidence.features is not None:
            for name, row in zip(evidence.candidate.cameras, evidence.features, strict=True):
                self._usual[name] = self._usual[name] + _USUAL_RATE * row[_CAMERA_FEATURES : 2 * _CAMERA_FEATURES]

    def _of_camera(self, name: str, seen: CameraResponse, box: Box, own: Hypothesis, offset: Pair) -> list[float]:
        anchors, now, contrast = self._anchors, seen.description, seen.patch.contrast
        assert now
        first = self._first_descriptions.setdefault(name, now)
        anchored = anchors.latest.descriptions.get(name, first)
        past = first, anchored, own.descriptions.get(name, anchored)
        return [
            name == "thermal",
            seen.confidence,
            *seen.cues,
            *(value for each in past for value in now.likeness(each)),
            now.distinctness,
            _log(contrast / (anchors.latest.templates.get(name, seen.patch).contrast or 1), 0.02, 5),
            _log(contrast / (seen.spread or 1), 0.05, 5),
            seen.image.visible_share(box),
            _log(math.dist(seen.centre, box.centre) / math.sqrt(box.area), 0.01, 2),
            anchors.elsewhere.place_match(name, seen.patch, box, offset),
        ]

    def _of_track(
        self, candidate: Candidate, own: Hypothesis, competition: float, offset: Pair, time: float
    ) -> list[float]:
        anchor, box, expected = self._anchors.latest, candidate.box, candidate.region
        side = max(math.sqrt(anchor.box.area), 8.0)
        heading = anchor.heading(offset, time)
        places = expected.centre, anchor.place(offset).centre, heading.centre
        speeds = math.hypot(*own.motion.velocity), math.hypot(*anchor.velocity)
        return [
            own.searched,
            own.searched and not own.sightings,
            own.searched and own.source is not anchor,
            len(candidate.cameras) - 1,
            _log(30 * (time - own.assessed), 0.3, 10),
            _log(time - anchor.time, 0.3, 4),
            _log(box.area / 900, 0.01, 3),
            candidate.confidence,
            candidate.clarity,
            competition,
            *(_log(math.dist(box.centre, place) / side, 0.02, 12) for place in places),
            *(_log(each / side, 0.1, 10) for each in (*speeds, math.dist(own.motion.velocity, anchor.velocity))),
            *_change(box, expected.size),
            *_change(box, (anchor.box.width, anchor.box.height)),
            *_change(box, (self._anchors.first.box.width, self._anchors.first.box.height)),
            *self._look_alikes.claims(box, heading, offset, time),
        ]


def _log(value: float, floor: float, most: float) -> float:
    return math.log(floor + min(value, most))


def _change(box: Box, size: Pair) -> Pair:
    """Of the log scale; and how much of the log shape."""
    wider, higher = math.log(box.width / size[0]), math.log(box.height / size[1])
    return math.tanh((wider + higher) / 2), math.tanh(abs(wider - higher) / 2)

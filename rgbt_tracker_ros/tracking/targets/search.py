"""The search for a target that may be elsewhere. It costs one more row of the step a frame."""

from itertools import cycle

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.cameras.camera_image import Images, joint_bounds
from rgbt_tracker_ros.tracking.cameras.frame_gate import FrameGate
from rgbt_tracker_ros.tracking.targets.box_filter import BoxFilter
from rgbt_tracker_ros.tracking.targets.candidate import Candidate
from rgbt_tracker_ros.tracking.targets.hypothesis import Hypothesis
from rgbt_tracker_ros.tracking.targets.judge import LIKELY, Judge
from rgbt_tracker_ros.tracking.targets.scan import Scan

# Each scan is for its picture in that keyframe, at so many times its size. No drift has spoilt the first.
_TURNS = (("last", 1.0), ("first", 1.0), ("last", 1.0), ("last", 0.6), ("first", 1.0), ("last", 1.65))
_SECOND_LOOK, _MORE_LOOKS, _MOST_LOOKS = 0.05, 0.1, 6  # The first two are the confidences that earn them.
_LEAD = 0.25  # of confidence, with which a challenger takes over
_SAME_OVERLAP = 0.6


class Search:
    """One search, from the first doubt until the target is found. challenger: what it is following, if anything."""

    def __init__(self, judge: Judge, gate: FrameGate) -> None:
        self._judge, self._gate, self._turns = judge, gate, cycle(_TURNS)
        self._scans: dict[tuple[str, float], Scan] = {}
        self.challenger: Hypothesis | None = None

    def next(self, images: Images) -> Hypothesis | None:
        """The challenger, or else a new one at the next place to try."""
        images = {name: each for name, each in images.items() if name in self._judge.keyframe.templates}
        if images and not self.challenger:
            self.challenger = Hypothesis.near(self._place(images), self._gate)
        return self.challenger

    def contest(self, main: Hypothesis, near: Candidate | None, far: Candidate | None) -> Hypothesis | None:
        """The challenger, if what was found at its place, `far`, beats the main hypothesis at `near`."""
        challenger, self.challenger = self.challenger, None
        same = near and far and near.box.iou(far.box) > _SAME_OVERLAP
        if not (challenger and far) or (same and main.confidence >= LIKELY):
            return None
        self._judge(challenger, far, 0.0 if same else main.score)
        if challenger.sightings == 1:
            challenger.motion = BoxFilter(far.box)
        elif challenger.confidence >= max(main.confidence + _LEAD, LIKELY):
            return challenger
        else:
            challenger.follow(far, 1.0)
        needed = _SECOND_LOOK if challenger.sightings == 1 else _MORE_LOOKS
        self.challenger = challenger if challenger.confidence >= needed and challenger.sightings < _MOST_LOOKS else None
        return None

    def _place(self, images: Images) -> Box:
        first, keyframe = self._judge.first, self._judge.keyframe
        heading, (age, scale) = keyframe.heading(self._gate.motion.offset, self._gate.clock), next(self._turns)
        if age == "first" and images.keys() <= first.templates.keys():
            keyframe = first
        if (age, scale) not in self._scans:
            box = heading.resized(scale * keyframe.box.width, scale * keyframe.box.height)
            self._scans[age, scale] = Scan(box, joint_bounds(images))
        cameras = [(keyframe.templates[name], each) for name, each in images.items()]
        return self._scans[age, scale].propose(cameras, heading.centre)

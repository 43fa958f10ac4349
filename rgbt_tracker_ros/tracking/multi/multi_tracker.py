"""Following many targets, which detections start and correct."""

import math
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rgbt_tracker_ros.tracking.base_tracker import BaseTracker, check_frame
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.multi import association
from rgbt_tracker_ros.tracking.multi.association import SAME_THING
from rgbt_tracker_ros.tracking.multi.settings import PAST_FRAMES, TargetSettings, check_count
from rgbt_tracker_ros.tracking.multi.signature import Look, look_of
from rgbt_tracker_ros.tracking.multi.track import Track
from rgbt_tracker_ros.tracking.result import Detection, TargetResult
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import Images
from rgbt_tracker_ros.tracking.targets.target import Target

_IN_VIEW = 0.5  # of a box
_CUT, _LOOK_AHEAD = 0.9, 0.2  # A target is leaving if less than this will be in view after so many seconds.
_LONGEST_ROUND = 8  # Frames in which every target gets the network, however many there are.


class MultiTracker(BaseTracker):
    """A tracker as `create_multi_tracker` makes it. Ids count from 1, and are never used twice.

    selected: the id of a target that never waits for the box network, outlasts a blind detector, and is long awaited.
    vouched: the user has selected it, so it outlasts the detector for as long as its visual track is sure.
    unused: how many detections have neither matched a target nor started one, by cause.
    """

    _last_id = 0

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.unused = Counter[str]()

    def reset(self) -> None:
        super().reset()
        self.selected: int | None = None
        self.vouched = False
        self._tracks: list[Track] = []
        self._frame = Frame()
        self._added_on: Frame | None = None
        self._times: deque[tuple[float, float]] = deque(maxlen=PAST_FRAMES)  # each frame's stamp, and the gate's clock

    @property
    def targets(self) -> list[TargetResult]:
        """By id. A LOST one is listed for as long as it may come back."""
        shown = sorted((track for track in self._tracks if track.id), key=lambda track: track.id)
        return [track.result(self._settings.uncertain_below) for track in shown]

    def update(self, frame: Frame, detections: Sequence[Detection] | None = None) -> list[TargetResult]:
        """The targets in the next frame. `detections` is None if the detector did not run, and [] if it saw nothing."""
        check_frame(frame)
        detections = None if detections is None else _checked(detections)
        if frame is not self._added_on:
            self._advance(frame)
        self._added_on = None
        if detections is not None and self._gate.images:
            self._start(self._correct(self._gate.images, detections, self._gate.clock), self._gate.clock)
        elif detections:
            self.unused["no_image"] += len(detections)
        self._settle()
        return self.targets

    def add(self, frame: Frame, box: Box, label: str = "", displace: bool = False) -> int:
        """Follow what is in `box`, on the last frame or the next. Returns its id: the old one, if it has a track.

        Where there are `targets.max` already, it raises ValueError, unless it may `displace` the least likely.
        """
        detection, last = Detection(self.check_box(frame, box), 1.0, label), self._frame.images()
        if not all(name in last and np.array_equal(each, last[name], True) for name, each in frame.images().items()):
            self._advance(frame)
            self._added_on = frame
        track = next((each for each in self._active() if each.box.iou(detection.box) > SAME_THING), None)
        target = self._target(detection.box, detected=False)
        if track:
            track.found(target)
        elif self._make_room(math.inf, displace):
            track = Track(self._gate, detection, self._gate.clock, look_of(self._gate.images, detection.box), target)
            self._tracks.append(track)
        else:
            raise ValueError(f"there is no room for another target: targets.max is {self._rules.max}")
        track.given = track.confirmed = True
        self._number(track)
        return track.id

    def realign(self) -> None:
        super().realign()
        for track in self._active():
            track.realign()

    def remove(self, target_id: int) -> None:
        """Forget a target. If the detector goes on seeing it, it gets a new id."""
        track = next((each for each in self._tracks if each.id and each.id == target_id), None)
        if not track:
            raise ValueError(f"there is no target {target_id!r}")
        self._tracks.remove(track)

    def correct(self, frame: Frame, detections: Sequence[Detection]) -> list[Detection]:
        """Match late detections on their own, earlier frame, which needs a stamp. Returns those that are new.

        Give those to `introduce`, once they have been followed up to the last frame.
        """
        check_frame(frame)
        strangers = self._correct(self._gate.as_images(frame), _checked(detections), self._time_of(frame))
        self._settle()
        return strangers

    def introduce(self, detections: Sequence[Detection], detected_on: Frame) -> None:
        """Start targets in these boxes on the last frame, or give LOST ones their ids back."""
        time, detections = self._time_of(detected_on), _checked(detections)
        # Those that began after that frame could not be matched on it.
        young = {track: track.box for track in self._active() if not track.box_at(time)}
        self._start(self._match(young, self._gate.images, detections, time)[1], time)
        self._settle()

    @property
    def _rules(self) -> TargetSettings:
        return self._all_settings.targets

    @property
    def _sections(self) -> tuple[str, ...]:
        return self.name, "targets"

    @property
    def _most_rows(self) -> int:
        return super()._most_rows * self._rules.max

    def _followed(self) -> dict[Target, Track]:
        return {track.target: track for track in self._tracks if track.target}

    def _active(self) -> list[Track]:
        return [track for track in self._tracks if track.lost_at is None]

    def _target(self, box: Box, detected: bool) -> Target:
        target = Target(self._runner, self.confidence_model, self._gate, box, self._settings, detected)
        self._compile(tuple(self._gate.images))
        return target

    def _time_of(self, frame: Frame) -> float:
        if (stamp := frame.newest_stamp) is None or not self._times:
            raise ValueError("late detections need a stamp on their frame, and on those since")
        return min(reversed(self._times), key=lambda each: abs(each[0] - stamp))[1]

    def _advance(self, frame: Frame) -> None:
        followed = self._followed()
        turns = sorted(
            followed,
            key=lambda target: (followed[target].id != self.selected, not followed[target].id, -target.urgency),
        )
        runs = max(self._rules.network_runs, math.ceil(len(turns) / _LONGEST_ROUND))
        results = dict(zip(followed, self._follow(frame, list(followed), set(turns[runs:])), strict=True))
        for track in self._tracks:
            track.advance(results[track.target] if track.target else None)
        self._frame = frame
        if frame.newest_stamp is not None:
            self._times.append((frame.newest_stamp, self._gate.clock))

    def _correct(self, images: Images, detections: Sequence[Detection], time: float) -> list[Detection]:
        """Take in all that the detector saw at that time. Returns what may start a target, the likeliest first."""
        boxes = {track: box for track in self._active() if (box := track.box_at(time))}
        missed, strangers = self._match(boxes, images, detections, time)
        for track in missed:
            track.misses += 1
        likely = [each for each in strangers if each.score >= self._rules.start_above]
        self.unused["weak"] += len(strangers) - len(likely)
        return sorted(likely, key=lambda each: -each.score)

    def _match(
        self, boxes: Mapping[Track, Box], images: Images, detections: Sequence[Detection], time: float
    ) -> tuple[list[Track], list[Detection]]:
        """Returns the tracks and the detections that are left over."""
        pairs = association.match(boxes, detections, images)
        for track, (index, look) in pairs.items():
            track.hit(detections[index], look, boxes[track], time, self._rules)
            if track.needs_restart and self._share_in_view(track.box) > _IN_VIEW:
                track.restart(self._target(track.box, detected=not track.given))
        back = self._reunite({track: (detections[index], look) for track, (index, look) in pairs.items()})
        taken = {index for index, _ in pairs.values()}
        missed = [track for track in boxes if track not in pairs and track not in back]
        return missed, [each for index, each in enumerate(detections) if index not in taken]

    def _reunite(self, seen: Mapping[Track, tuple[Detection, Look]]) -> list[Track]:
        """Give missing targets the new tracks that have turned out to be theirs. Returns those targets."""
        young = [track for track in seen if track.id != self.selected]
        old = [track for track in self._tracks if any(map(track.may_have_become, young))]
        claims = [[track.may_have_become(each) and track.claim_as_heir(*seen[each]) for each in young] for track in old]
        pairs = association.assign(np.reshape(claims, (len(old), len(young))).astype(float))
        for row, column in pairs:
            old[row].take_over(young[column])
            self._tracks.remove(young[column])
        return [old[row] for row, _ in pairs]

    def _start(self, detections: Sequence[Detection], time: float) -> None:
        seen = [(each, look_of(self._gate.images, each.box)) for each in detections]
        lost = [track for track in self._tracks if track.lost_at is not None]
        claims = np.reshape([[track.claim(*each) for each in seen] for track in lost], (len(lost), len(seen)))
        owners = {column: lost[row] for row, column in association.assign(claims)}
        for index in sorted(range(len(seen)), key=lambda index: index not in owners):
            (detection, look), owner = seen[index], owners.get(index)
            if any(track.box.iou(detection.box) > SAME_THING for track in self._active()):
                continue
            if self._share_in_view(detection.box) <= _IN_VIEW:
                self.unused["outside"] += 1
                continue
            searching, selected = bool(owner and owner.target), bool(owner and owner.id == self.selected)
            if not searching and not self._make_room(math.inf if owner else detection.score, selected):
                self.unused["left_out"] += 1
            elif owner:
                owner.found(self._target(detection.box, detected=not owner.given))
            else:
                target = self._target(detection.box, detected=True)
                self._tracks.append(Track(self._gate, detection, time, look, target))

    def _make_room(self, score: float, at_any_cost: bool = False) -> bool:
        """For one more target. One on probation gives way to a likelier one."""
        active = list(self._followed().values())
        if len(active) < self._rules.max:
            return True
        weakest = min(active, key=lambda track: (track.confirmed, track.score))
        if not at_any_cost and (weakest.confirmed or weakest.score >= score):
            return False
        self._tracks.remove(weakest)
        self.unused["left_out"] += 1
        return True

    def _settle(self) -> None:
        """Say who covers whom, who is LOST or forgotten, and who gets an id."""
        rules, gate = self._rules, self._gate
        association.find_occlusions(active := self._active())
        for track in active:
            ahead = track.box.moved(*(_LOOK_AHEAD * each for each in track.filter.velocity))
            share = self._share_in_view(track.box)
            track.leaving = self._share_in_view(ahead) < min(_CUT, share)
            kept = track.given or (track.id == self.selected and (self.vouched or track.is_borne_out))
            if (gate.images and share <= _IN_VIEW) or track.has_ended(kept, rules):
                track.lose()
            elif track.confirmed or track.score >= rules.show_above:
                self._number(track)

        def is_awaited(track: Track, lost_at: float) -> bool:
            patience = max(rules.remember_seconds, rules.wait_seconds * (track.id == self.selected))
            return track.confirmed and gate.clock - lost_at < patience

        self._tracks = [each for each in self._tracks if each.lost_at is None or is_awaited(each, each.lost_at)]

    def _number(self, track: Track) -> None:
        if not track.id:
            track.id = self._last_id = self._last_id + 1

    def _share_in_view(self, box: Box) -> float:
        return max((image.visible_share(box) for image in self._gate.images.values()), default=0.0)


def _checked(detections: Sequence[Detection]) -> list[Detection]:
    check_count(len(detections))
    for each in detections:
        if not isinstance(each, Detection):
            raise ValueError(f"each detection must be a Detection, not {type(each).__name__}")
    return list(detections)

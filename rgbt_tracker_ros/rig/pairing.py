"""Two streams of images to one stream of pairs, for the live node and for bags alike.

The faster camera leads: each of its frames makes a pair, with the other camera's frame of that moment or else its
last one. Whether a partner is worth waiting for is predicted from stamps alone, so the pairs do not depend on how
the two streams interleave, unless a frame is more than `max_wait` late.
"""

import math
import statistics
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from rgbt_tracker_ros.rig.pairs import NANOSECONDS, Capture, Pair, SyncSettings, nanoseconds
from rgbt_tracker_ros.rig.stamps import StampCheck, Verdict
from rgbt_tracker_ros.tracking.frame import CAMERAS

MAX_QUEUE = 64
_MAX_BURST = nanoseconds(0.05)
_SAME_RATE = 1.1  # periods within this ratio count as equal


class _Stream:
    """One camera's captures. `current` and `period` follow what has been paired, not what has arrived."""

    def __init__(self) -> None:
        self.queue: deque[Capture] = deque()
        self.newest: Capture | None = None
        self.current: Capture | None = None
        self.period: int | None = None
        self.awaited = True
        self._intervals: deque[int] = deque(maxlen=5)

    def advance(self) -> Capture:
        capture = self.queue.popleft()
        if self.current is not None and capture.time - self.current.time <= NANOSECONDS:  # more is a pause
            self._intervals.append(capture.time - self.current.time)
            self.period = statistics.median_low(self._intervals)
        self.current = capture
        return capture

    @property
    def due(self) -> float:
        """When the next frame should be stamped, in nanoseconds."""
        return self.current.time + self.period if self.current and self.period else -math.inf

    @property
    def next_arrival(self) -> float:
        """When the next frame should arrive, in seconds."""
        return self.newest.arrival + (self.period or 0) / NANOSECONDS if self.newest else -math.inf


class Pairer:
    """`push` each image as it arrives, then `pop` the pairs that are ready. It never looks inside a message.

    `counts` holds how often each (camera, event) happened. The events are received, matched, unstamped, mended,
    and the reasons for leaving a frame out: repeated, too_fast and other_clock.
    """

    def __init__(
        self,
        settings: SyncSettings | None = None,
        reference: str = "rgb",
        cameras: Sequence[str] = CAMERAS,
        calibrated_offset: float = 0.0,
    ) -> None:
        """`cameras` are those to expect. `calibrated_offset` adds to `settings.thermal_offset`."""
        self.settings = settings or SyncSettings()
        self.reference = reference
        self.cameras = tuple(cameras)
        self.counts: Counter[tuple[str, str]] = Counter()
        self.deadline = math.inf  # when `pop` may have more to give, even if nothing arrives
        self._calibrated_offset = calibrated_offset
        self._other = "thermal" if reference == "rgb" else "rgb"
        self._streams = {camera: _Stream() for camera in CAMERAS}
        self._checks = {camera: StampCheck() for camera in CAMERAS}
        for camera, stream in self._streams.items():
            stream.awaited = camera in self.cameras
        self._emitted: float = -math.inf
        self._order = (reference, self._other)  # leader, follower
        self._in_step = False
        self._went_back = False
        self._apart_since: float | None = None

    def configure(self, settings: SyncSettings) -> None:
        if settings.thermal_offset != self.settings.thermal_offset:
            self._streams[self._other], self._checks[self._other] = _Stream(), StampCheck()  # its times move
            self._emitted = -math.inf
        self.settings = settings

    def _capture(self, camera: str, stamp: int, message: Any, arrival: float) -> Capture:
        """The image with its time on the reference camera's clock."""
        newest = self._checks[camera].latest
        # One stamp of zero may be the start of a recording; two are a driver that does not stamp.
        unstamped = stamp == 0 and newest is not None and newest.stamp == 0
        if unstamped and self.settings.stamps == "header":
            self.counts[camera, "unstamped"] += 1
        by_arrival = unstamped or self.settings.stamps == "arrival"
        time = nanoseconds(arrival) if by_arrival else stamp
        if camera != self.reference:
            offset = nanoseconds(self.settings.thermal_offset + self._calibrated_offset)
            time += offset if camera == "thermal" else -offset
        if by_arrival and newest is not None:
            # Frames that queued up during a step arrive together. They are no flood, and the last is the one to use.
            earliest = newest.time + math.ceil(NANOSECONDS / self.settings.max_rate) + 1
            time = earliest if 0 < earliest - time < _MAX_BURST else time
        return Capture(camera, message, stamp, time, arrival)

    def push(self, camera: str, stamp: int, message: Any, arrival: float) -> None:
        """`stamp` is the header's, in nanoseconds. `arrival` is in seconds: a bag's receive time, or the clock."""
        self.counts[camera, "received"] += 1
        for judged in self._checks[camera].judge(self._capture(camera, stamp, message, arrival)):
            self._admit(*judged)
        first, second = sorted(self._checks.values(), key=lambda check: check.jump[1])
        for check in [check for check, other in ((first, second), (second, first)) if check.is_borne_out_by(other)]:
            self._admit(*check.release())

    def _admit(self, capture: Capture, verdict: Verdict) -> None:
        camera, stream = capture.camera, self._streams[capture.camera]
        if verdict is Verdict.WENT_BACK:
            self._went_back |= camera == self.reference or not self._is_alive(self.reference, capture.arrival)
            stream = self._streams[camera] = _Stream()
            self._apart_since = None
            if self._went_back:
                self._emitted = -math.inf
        step = (capture.time - stream.newest.time) / NANOSECONDS if stream.newest else math.inf
        if verdict is Verdict.STRAY or step * self.settings.max_rate < 1:
            self.counts[camera, "repeated" if verdict is Verdict.STRAY or step <= 0 else "too_fast"] += 1
            return
        self.counts[camera, "mended"] += verdict is Verdict.MENDED
        stream.newest = capture
        stream.queue.append(capture)
        if not stream.awaited:
            lateness = self.thermal_lateness or 0.0
            on_time = (lateness if camera == "thermal" else -lateness) < self.settings.max_wait
            stream.awaited = on_time or camera == self._order[0]

    def pop(self, now: float) -> list[Pair]:
        """The pairs that are ready at `now`, on the clock of `arrival`, oldest first. Infinity waits for nothing."""
        for check in self._checks.values():
            if check.held and check.deadline <= now:
                self._admit(*check.release())
        self.deadline = math.inf
        pairs = self._pop_ready(now)
        self.deadline = min(self.deadline, *(check.deadline for check in self._checks.values()))
        return pairs

    def _pop_ready(self, now: float) -> list[Pair]:
        return list(self._pop_apart(now) if self._clocks_apart() else self._pop_together(now))

    def pairs(self, images: Iterable[tuple[str, int, Any, float]]) -> Iterator[Pair]:
        """Pair a whole recording of `push` arguments, in the order in which it was received."""
        for arrival, moment in groupby(images, lambda image: image[3]):
            while self.deadline < arrival:
                yield from self.pop(self.deadline)
            for count, image in enumerate(moment, 1):  # A folder's two images of one moment come together.
                self.push(*image)
                if count % len(self.cameras) == 0:
                    yield from self.pop(arrival)
            yield from self.pop(arrival)
        yield from self.pop(math.inf)

    @property
    def thermal_lateness(self) -> float | None:
        """Seconds by which thermal frames arrive after the RGB frames of the same time: delay, or clock offset."""
        rgb, thermal = (self._streams[camera].newest for camera in CAMERAS)
        if rgb is None or thermal is None:
            return None
        return thermal.arrival - rgb.arrival - (thermal.time - rgb.time) / NANOSECONDS

    def _pop_together(self, now: float) -> Iterator[Pair]:
        self._apart_since = None
        while True:
            leader, follower = (self._streams[camera] for camera in self._order)
            if not leader.queue:
                if not follower.queue:
                    return
                head = follower.queue[0]
                expected = head.arrival + max(leader.due - head.time, 0) / NANOSECONDS
                # A leader that is late but steady keeps the lead.
                if self._waits_for(leader, max(expected, leader.next_arrival), now):
                    return
                yield from self._emit(follower.advance(), leader.current, self._tolerance(leader, follower, head))
                continue
            head = leader.queue[0]
            tolerance = self._tolerance(leader, follower, head)
            has_partner = follower.current is not None and head.time - follower.current.time <= tolerance
            if not has_partner and (self._in_step or follower.due <= head.time + tolerance):
                if not follower.queue:
                    if self._waits_for(follower, head.arrival, now):
                        return
                elif follower.queue[0].time <= head.time + tolerance:
                    passed = follower.advance()
                    tolerance = self._tolerance(leader, follower, head)
                    if passed.time < head.time - tolerance and follower.due <= head.time + tolerance:
                        # A newer frame will take its place, so it gets a box of its own.
                        yield from self._emit(passed, leader.current, tolerance)
                    continue
            yield from self._emit(leader.advance(), follower.current, tolerance)
            self._in_step = has_partner and (follower.period or 0) <= _SAME_RATE * (leader.period or 0)
            self._order = self._by_rate()

    def _pop_apart(self, now: float) -> Iterator[Pair]:
        """The stamps cannot be compared: use the reference camera, or the other while that one is silent."""
        reference, other = self._streams[self.reference], self._streams[self._other]
        heads = [stream.queue[0].arrival for stream in (reference, other) if stream.queue]
        if not heads:
            return
        if self._apart_since is None:
            self._apart_since = min(heads)
        # After a loop or a pause the second camera's stamps follow in a moment.
        if reference.awaited and other.awaited and now < self._apart_since + self.settings.max_wait:
            self.deadline = self._apart_since + self.settings.max_wait
            return
        while reference.queue:
            self._emitted = -math.inf
            yield from self._emit(reference.advance(), None, 0)
        while other.queue:
            capture = other.advance()
            if self._is_alive(self.reference, capture.arrival):
                self.counts[capture.camera, "other_clock"] += 1
            else:
                self._emitted = -math.inf
                yield from self._emit(capture, None, 0)

    def _emit(self, capture: Capture, partner: Capture | None, tolerance: int) -> Iterator[Pair]:
        if capture.time <= self._emitted:
            return
        if partner is not None and abs(capture.time - partner.time) > nanoseconds(self.settings.max_age) + tolerance:
            partner = None
        matched = partner is not None and abs(capture.time - partner.time) <= tolerance
        lead = partner if partner and matched and partner.camera == self.reference else capture
        if lead.time <= self._emitted or not self._allows(capture, partner if matched else None):
            return
        self._emitted = max(capture.time, partner.time if partner and matched else capture.time)
        for camera in CAMERAS if matched else ():
            self.counts[camera, "matched"] += 1
        went_back, self._went_back = self._went_back, False
        rgb, thermal = (capture, partner) if capture.camera == "rgb" else (partner, capture)
        yield Pair(rgb, thermal, lead, matched, went_back)

    def _allows(self, capture: Capture, match: Capture | None) -> bool:
        if self.settings.policy == "adaptive" or len(self.cameras) == 1:
            return True
        return match is not None and (self.settings.policy != "exact" or match.time == capture.time)

    def _by_rate(self) -> tuple[str, str]:
        reference, other = self._streams[self.reference].period, self._streams[self._other].period
        faster = reference and other and other * _SAME_RATE < reference
        return (self._other, self.reference) if faster else (self.reference, self._other)

    def _tolerance(self, leader: _Stream, follower: _Stream, capture: Capture) -> int:
        """At most half a frame of either camera, so that a partner is the nearest frame."""
        steps = (leader.current and abs(capture.time - leader.current.time), follower.period)
        return min([nanoseconds(self.settings.slop), *(step // 2 for step in steps if isinstance(step, int))])

    def _waits_for(self, stream: _Stream, expected: float, now: float) -> bool:
        """A camera that has missed one deadline is not waited for again until it is on time."""
        crowded = any(len(other.queue) > MAX_QUEUE for other in self._streams.values())
        stream.awaited &= now < expected + self.settings.max_wait and not crowded
        if stream.awaited:
            self.deadline = expected + self.settings.max_wait
        return stream.awaited

    def _clocks_apart(self) -> bool:
        rgb, thermal = (self._streams[camera].newest for camera in CAMERAS)
        return bool(rgb and thermal and abs(rgb.time - thermal.time) > nanoseconds(self.settings.max_offset))

    def _is_alive(self, camera: str, now: float) -> bool:
        return now < self._streams[camera].next_arrival + self.settings.max_wait

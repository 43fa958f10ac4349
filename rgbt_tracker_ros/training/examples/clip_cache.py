"""Clips on disk, one file for each recording, and their split into training and validation."""

import contextlib
import dataclasses
import hashlib
import json
import logging
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from rgbt_tracker_ros.data.recording import Recording
from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.training.examples import frame_windows, mining
from rgbt_tracker_ros.training.examples.inspection import Inspection
from rgbt_tracker_ros.training.examples.mining import CLIP_FRAMES, PATCH_PIXELS, Clip, ClipSettings

FORMAT_VERSION = 1
_CLIP_SHAPE = (CLIP_FRAMES, PATCH_PIXELS, PATCH_PIXELS, 4)
_CLIP_BYTES = math.prod(_CLIP_SHAPE)
_CLIPS_PER_WINDOW = 20  # Optical flow is the cost of a window, so each serves several clips.
_CLIPS_PER_SCENE = 50
# Clips are shared out by length to this power: another scene teaches more than more of the same one.
_LENGTH_POWER = 0.3
_VALIDATION_SHARE = 0.15

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reel:
    """One recording's cached clips. For each, `aspects` has its target's and `spans` its first and last frame."""

    name: str
    path: Path
    cameras: list[str]
    aspects: list[float]
    spans: list[list[int]]
    warnings: list[str]


class Clips(Sequence[Clip]):
    """Clips that are read from disk when they are asked for."""

    def __init__(self, parts: Sequence[tuple[Reel, Sequence[int]]]) -> None:
        self.parts = parts
        self._entries = [(reel, index) for reel, indices in parts for index in indices]

    @property
    def cameras(self) -> set[str]:
        return {camera for reel, _ in self.parts for camera in reel.cameras}

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, position: Any) -> Any:
        reel, index = self._entries[position]
        patches = np.fromfile(reel.path, np.uint8, _CLIP_BYTES, offset=index * _CLIP_BYTES)
        return Clip(patches.reshape(_CLIP_SHAPE), reel.aspects[index])

    def first(self, share: float) -> "Clips":
        """The clips of the first `share` of each recording."""
        return Clips([(reel, indices[: math.ceil(share * len(indices))]) for reel, indices in self.parts])


def cache_recordings(
    recordings: Sequence[Recording], settings: ClipSettings, folder: Path, report: bool = True
) -> list[Reel]:
    """Cut clips from the recordings that `folder` does not hold yet. One that is unusable is named and left out."""
    folder.mkdir(parents=True, exist_ok=True)
    lengths, refusals, reels = {}, [], []
    for recording in recordings:
        try:
            lengths[recording] = frame_windows.count_pictures(recording)
        except ValueError as error:
            refusals.append(f"{recording.name}: {error}")
    total = sum(length**_LENGTH_POWER for length in lengths.values()) or 1
    for recording, length in tqdm(lengths.items(), "Cutting clips", unit="recording", disable=None if report else True):
        quota = math.ceil(settings.count * length**_LENGTH_POWER / total)
        try:
            reels.append(_cache_recording(recording, length, settings.updated({"count": max(quota, 8)}), folder))
        except ValueError as error:
            refusals.append(f"{recording.name}: {error}")
    if not reels:
        raise ValueError("there is nothing to train on. " + ". ".join(refusals[:5]))
    if report:
        for refusal in refusals:
            logger.warning("Left out %s.", refusal)
        for reel in reels:
            for warning in reel.warnings:
                logger.warning("%s: %s.", reel.name, warning)
    return reels


def cache_scenes(settings: ClipSettings, folder: Path) -> Clips:
    """Clips of generated scenes, cut at their true boxes."""

    def clips() -> Iterator[tuple[int, int, Clip]]:
        aligner, rng = frame_windows.Aligner(), np.random.default_rng(0)
        for index in range(settings.count):
            if index % _CLIPS_PER_SCENE == 0:
                scene = Scene(index // _CLIPS_PER_SCENE, (320, 256))
            frames = int(rng.integers(len(scene) - CLIP_FRAMES * settings.gap)) + settings.gap * np.arange(CLIP_FRAMES)
            boxes = [scene.box(frame) for frame in frames.tolist()]
            pictures = [aligner.picture(scene.frame(frame)) for frame in frames.tolist()]
            size = np.array([boxes[0].width, boxes[0].height])
            yield 0, 0, mining.cut_clip(pictures, np.array([box.centre for box in boxes]), size)

    reel = _cached(
        "generated scenes", _path(folder, settings, "scenes"), ["rgb", "thermal"], clips(), Inspection(False)
    )
    return Clips([(reel, range(settings.count))])


def split(reels: Sequence[Reel]) -> tuple[Clips, Clips]:
    """Training and validation clips: whole recordings apart, or the end of the only one."""
    if len(reels) > 1:
        count = max(round(_VALIDATION_SHARE * len(reels)), 1)
        held = {int((index + 0.5) * len(reels) / count) for index in range(count)}
        parts = [(reel, range(len(reel.aspects))) for reel in reels]
        return Clips([p for i, p in enumerate(parts) if i not in held]), Clips([parts[i] for i in sorted(held)])
    (reel,) = reels
    boundary = reel.spans[int((1 - _VALIDATION_SHARE) * len(reel.spans))][0]
    before = [index for index, (_, last) in enumerate(reel.spans) if last < boundary]
    after = [index for index, (first, _) in enumerate(reel.spans) if first >= boundary]
    if not before:
        raise ValueError(f"{reel.name} is too short to hold some of it out for validation: add another recording")
    return Clips([(reel, before)]), Clips([(reel, after)])


def _cache_recording(recording: Recording, length: int, settings: ClipSettings, folder: Path) -> Reel:
    if length < CLIP_FRAMES:
        unpaired = len(recording.cameras) > 1 and len(recording) > length
        remedy = f". Its stamps do not pair up: {frame_windows.HOW_TO_ALIGN}" if unpaired else ""
        raise ValueError(f"it has {length} frames from all its cameras, and a clip needs {CLIP_FRAMES}{remedy}")
    gap = min(settings.gap, (length - 1) // (CLIP_FRAMES - 1))
    span = gap * (CLIP_FRAMES - 1) + 1
    if settings.choice == "centre":
        window_count = min(settings.count, length - span + 1)
    else:
        window_count = min(max(settings.count // _CLIPS_PER_WINDOW, 2), length // span)
    starts = np.linspace(0, length - span, window_count).astype(int).tolist()
    inspection = Inspection(len(recording.cameras) > 1)

    def clips() -> Iterator[tuple[int, int, Clip]]:
        rng = np.random.default_rng(zlib.crc32(recording.name.encode()))
        for start, window in frame_windows.windows(recording, starts, span):
            inspection.add(window)
            if settings.choice == "centre":
                found = mining.centre_clips(window, gap)
            else:
                found = mining.salient_clips(window, gap, math.ceil(settings.count / window_count), rng)
            yield from ((start, start + span - 1, clip) for clip in found)

    path = _path(folder, settings, describe(recording))
    return _cached(recording.name, path, list(recording.cameras), clips(), inspection)


def describe(recording: Recording) -> object:
    """What must stay the same for a recording's clips to stay valid."""
    try:
        files = [*recording.files(), *filter(None, [recording.options.calibration])]
    except ValueError:
        files = []  # It is named when it is read.
    stats = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return recording.name, dataclasses.replace(recording.options, calibration=None), stats


def fingerprint(description: object) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:24]


def clear(folder: Path) -> None:
    """Remove the clips in `folder`, and the folder if that is all it holds."""
    for path in folder.glob("*.clips"):
        path.with_suffix(".json").unlink(missing_ok=True)
        path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        folder.rmdir()


def _path(folder: Path, settings: ClipSettings, source: object) -> Path:
    return folder / f"{fingerprint((FORMAT_VERSION, settings, source))}.clips"


def _cached(
    name: str, path: Path, cameras: list[str], clips: Iterator[tuple[int, int, Clip]], inspection: Inspection
) -> Reel:
    """The reel at `path`, written from `clips` unless it is whole. Its index is written last."""
    index = path.with_suffix(".json")
    if index.is_file() and path.is_file():
        reel = Reel(name, path, cameras, **json.loads(index.read_bytes()))
        if path.stat().st_size == len(reel.aspects) * _CLIP_BYTES:
            return reel
    index.unlink(missing_ok=True)
    aspects, spans = [], []
    try:
        with path.open("wb") as file:
            for first, last, clip in clips:
                file.write(clip.patches.tobytes())
                aspects.append(clip.aspect)
                spans.append([first, last])
        if not aspects:
            raise ValueError("nothing in it could be followed: its images are blank, noise or cannot be decoded")
        warnings = inspection.warnings()
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps({"aspects": aspects, "spans": spans, "warnings": warnings}))
    partial.replace(index)
    return Reel(name, path, cameras, aspects, spans, warnings)

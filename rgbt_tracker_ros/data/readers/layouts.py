"""Where each benchmark keeps a sequence's images and labels, and how it writes a box."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rgbt_tracker_ros.data.readers.frame_folder import IMAGE_SUFFIXES
from rgbt_tracker_ros.data.readers.video import VIDEO_SUFFIXES

GENERIC = "generic"
BENCHMARKS = (GENERIC, "gtot", "rgbt210", "rgbt234", "lasher", "vtuav", "ptb-tir", "lsotb-tir", "vot", "otb")
MATLAB_BENCHMARKS = ("otb", "ptb-tir", "lsotb-tir")  # their first pixel is number 1
PAIRED_BENCHMARKS = ("gtot", "rgbt210", "rgbt234", "lasher", "vtuav")
LABEL_STEPS = {"vtuav": 10}
# The OTB sequences that hold more images than labels: the first and last labelled image, counted from 1.
OTB_SPANS = {"david": (300, 770), "diving": (1, 215), "football1": (1, 74), "freeman3": (1, 460), "freeman4": (1, 283)}

CAMERA_NAMES = {
    "rgb": ("visible", "rgb", "color", "colour", "v", "vis"),
    "thermal": ("infrared", "thermal", "ir", "i", "tir", "lwir"),
}
_PLAIN_NAMES = ("img", "img1", "images", "frames", "video")
_ANTI_UAV_LABELS = {"rgb": ("rgb_label.json", "visible.json"), "thermal": ("ir_label.json", "infrared.json")}
_TRUTH_NAMES = ("groundtruth", "ground_truth", "gt", "labels")
_TOOLKIT_LABELS = {"lasher_gt": ("lasher",), "annos": ("lasher",), "tiranno": ("ptb-tir",), "anno": MATLAB_BENCHMARKS}


@dataclass(frozen=True)
class Layout:
    """images: each camera's folder or video; under None where its name does not say which camera it is.

    labels: each camera's label file, likewise.
    """

    name: str
    folder: Path
    benchmark: str = GENERIC
    images: Mapping[str | None, Path] = field(default_factory=dict)
    labels: Mapping[str | None, Path] = field(default_factory=dict)


def recognise(folder: Path, benchmark: str | None = None) -> list[Layout]:
    """The sequences that `folder` itself is: none, one, or one for each target in the same images."""
    entries = {path.name.lower(): path for path in sorted(folder.iterdir()) if not path.name.startswith(".")}
    name, images = name_of(folder), _images(folder, entries)

    def layout(candidates: tuple[str, ...], labels: Mapping[str | None, str]) -> list[Layout]:
        files = {camera: entries[file] for camera, file in labels.items() if file in entries}
        return [Layout(name, folder, benchmark or _named_in(folder, candidates), images, files)]

    if "groundtruth_v.txt" in entries:
        return layout(("gtot",), {"rgb": "groundtruth_v.txt", "thermal": "groundtruth_i.txt"})
    if "rgb.txt" in entries and "ir.txt" in entries:
        return layout(("vtuav",), {"rgb": "rgb.txt", "thermal": "ir.txt"})
    own = next((file for stem in _TRUTH_NAMES for file in _tables(stem) if file in entries), None)
    marked: dict[str | None, str] = {c: n for c, names in _ANTI_UAV_LABELS.items() for n in names if n in entries}
    if marked and not own:
        images = {"thermal": images[None]} if None in images and "thermal" in marked else images
        return layout((GENERIC,), {camera: file for camera, file in marked.items() if camera in images or not images})
    if not own and ("visible.txt" in entries or "init.txt" in entries):
        likely: tuple[str, ...] = (
            ("rgbt234", "lasher", "rgbt210") if "visible.txt" in entries else ("rgbt210", "lasher")
        )
        if _first_image(images.get("rgb")).startswith("v"):
            likely = ("lasher", *likely)
        single = (benchmark or _named_in(folder, likely)) != "rgbt234" and "init.txt" in entries
        if single or "visible.txt" not in entries:
            return layout(likely, {"rgb": "init.txt"})
        return layout(likely, {"rgb": "visible.txt", "thermal": "infrared.txt"})
    if "img" in entries and not own:
        return _otb_family(folder, entries, benchmark)
    if not images and not own:
        return []
    if not images and any(path.is_dir() or path.suffix in (".bag", ".mcap", ".db3") for path in entries.values()):
        return []
    thermal = next((f for end in ("ir", "thermal") for f in _tables(f"groundtruth_{end}") if f in entries), "")
    tagged = any(file.endswith((".tag", ".label")) for file in entries)
    ours = any(path.stem.lower() in ("visible", "infrared") for path in images.values())
    vot = "sequence" in entries or (not ours and (tagged or _named_in(folder, (GENERIC, "vot")) == "vot"))
    labels = {"rgb" if thermal else None: own or "groundtruth_rect.txt", "thermal": thermal}
    return layout(("vot",) if vot and own else (GENERIC,), labels)


def toolkit_labels(folder: Path, benchmark: str | None = None) -> list[Layout]:
    """The sequences of a toolkit's folder of label files, which serve to score result files without the images."""
    if folder.name.lower() not in _TOOLKIT_LABELS:
        return []
    files = sorted(folder.glob("[!.]*.txt"))
    likely = _TOOLKIT_LABELS[folder.name.lower()]
    if files and _is_lsotb(files[0].stem):
        likely = ("lsotb-tir",)
    return [Layout(path.stem, folder, benchmark or _named_in(folder, likely), {}, {None: path}) for path in files]


def name_of(folder: Path) -> str:
    """A link keeps its own name."""
    return folder.resolve().name if folder.name in ("", "..") else folder.name


def camera_named(text: str) -> str | None:
    """The camera that the words of a file's name say, if just one."""
    words = set(re.findall(r"[a-z]{2,}", text.lower()))
    found = [camera for camera, names in CAMERA_NAMES.items() if words & set(names)]
    return found[0] if len(found) == 1 else None


def _tables(stem: str) -> tuple[str, ...]:
    return tuple(f"{stem}.{suffix}" for suffix in ("txt", "csv", "tsv"))


def _images(folder: Path, entries: Mapping[str, Path]) -> dict[str | None, Path]:
    def find(names: tuple[str, ...]) -> Path | None:
        files = (entries.get(name + suffix) for name in names for suffix in ("", *VIDEO_SUFFIXES))
        return next((path for path in files if path and (path.suffix or _is_for_frames(path))), None)

    images: dict[str | None, Path] = {c: path for c, names in CAMERA_NAMES.items() if (path := find(names))}
    if not images and (path := find(_PLAIN_NAMES)):
        images[None] = path
    loose = sum(name.endswith(IMAGE_SUFFIXES) and bool(re.search(r"\d", name)) for name in entries)
    if not images and loose > max(1, sum(path.is_dir() for path in entries.values())):
        images[camera_named(folder.name)] = folder
    return images


def _is_for_frames(path: Path) -> bool:
    """An empty folder counts, so that a broken download is reported and not taken for a single camera."""
    return path.is_dir() and (bool(_first_image(path)) or not any(path.iterdir()))


def _first_image(folder: Path | None) -> str:
    """The name of any one frame in the folder; empty if there is none."""
    names = (path.name.lower() for path in folder.iterdir()) if folder and folder.is_dir() else ()
    return next((name for name in names if name.endswith(IMAGE_SUFFIXES) and not name.startswith(".")), "")


def _is_lsotb(name: str) -> bool:
    """As car_D_005, or car01 in its long-term part. No name in OTB has a number that starts with 0."""
    return bool(re.search(r"_[DHSV]_\d+$|^[a-z_]+0\d+$", name))


def _otb_family(folder: Path, entries: Mapping[str, Path], benchmark: str | None) -> list[Layout]:
    name = name_of(folder)
    files = [path for file, path in entries.items() if re.fullmatch(r"groundtruth_rect(\.\d)?\.txt", file)]
    if len(files) > 1:
        files = [path for path in files if path.read_bytes().strip()]
    beside = [folder.resolve().parent.parent / labels / f"{name}.txt" for labels in ("anno", "tiranno")]
    files = files or [path for path in beside if path.is_file()][:1]
    first = _first_image(entries["img"])
    if not files:
        return [Layout(name, folder, benchmark or GENERIC, {None: entries["img"]})] if first else []
    likely = "lsotb-tir" if _is_lsotb(name) else "ptb-tir" if re.fullmatch(r"\d{8}\.\w+", first) else "otb"
    benchmark = benchmark or _named_in(folder, (likely, *MATLAB_BENCHMARKS))
    camera = {"otb": "rgb", "ptb-tir": "thermal", "lsotb-tir": "thermal"}.get(benchmark)
    names = [name] if len(files) == 1 else [f"{name}-{number}" for number in range(1, len(files) + 1)]
    return [
        Layout(target, folder, benchmark, {camera: entries["img"]}, {camera: path})
        for target, path in zip(names, files, strict=True)
    ]


def _named_in(folder: Path, candidates: tuple[str, ...]) -> str:
    """The candidate that one of the three folders above names, nearest first, or else the first candidate."""
    patterns = {"vot": r"vot(?![a-z])|vot.?tir|ltir", "ptb-tir": "ptb", "lsotb-tir": "lsotb"}
    for part in folder.resolve().parts[-2:-5:-1]:
        for candidate in candidates:
            pattern = patterns.get(candidate, candidate.replace("rgbt", "rgb.?t.?"))
            if candidate != GENERIC and re.search(f"(?<![a-z])({pattern})", part.lower()):
                return candidate
    return candidates[0]

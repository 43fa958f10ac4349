"""Estimate the homography and the time offset between the two cameras from a recording, with no board.

example:
  rgbt-tracker align my_bag --out rig.yaml

Record 10 to 15 s of a lit scene at the distance where you will track, turning the rig gently or with people
walking through. It writes rig.yaml, for the node's calibration parameter, and rig.png: there, the yellow thermal
edges should lie on the picture's own. Where the evidence is weak it says why, and writes nothing.
"""

import argparse
from pathlib import Path

import cv2
from tqdm import tqdm

from rgbt_tracker_ros.data.sources import Recording, SourceOptions, open_source
from rgbt_tracker_ros.files import check_inputs_survive, set_aside, write_whole
from rgbt_tracker_ros.rig.alignment.aligner import align
from rgbt_tracker_ros.rig.alignment.clips import MAX_SECONDS, collect
from rgbt_tracker_ros.rig.alignment.picture import check_picture
from rgbt_tracker_ros.rig.info_ownership import is_rectified
from rgbt_tracker_ros.rig.lens import Lens
from rgbt_tracker_ros.rig.pairs import MAX_CLOCK_OFFSET


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="+", metavar="SOURCE", help="a bag, a folder, or an RGB and a thermal video")
    parser.add_argument(
        "--out", type=Path, default=Path("calibration.yaml"), metavar="YAML", help="default: %(default)s"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the file and its picture")
    parser.add_argument("--start", type=float, default=0.0, metavar="S", help="seconds to skip first")
    parser.add_argument(
        "--seconds", type=float, default=15.0, metavar="S", help=f"how much to use; default 15, at most {MAX_SECONDS:g}"
    )
    parser.add_argument(
        "--time-offset", type=float, metavar="S", help="seconds to add to thermal stamps, if known; needs no motion"
    )
    parser.add_argument("--rectified", action="store_true", help="the images are undistorted: ignore CameraInfo")
    parser.add_argument("--rgb-topic", metavar="TOPIC", help="in a bag; found where there is no doubt")
    parser.add_argument("--thermal-topic", metavar="TOPIC", help="likewise")
    parser.add_argument("--rate", type=float, metavar="HZ", help="of a folder of frames; default: times.csv, or 30")


def run(args: argparse.Namespace) -> int:
    if args.out.suffix.lower() not in (".yaml", ".yml") or args.out.is_dir():
        raise ValueError(f"--out must name a .yaml file, not {args.out}")
    picture = args.out.with_suffix(".png")
    for path in (args.out, picture):
        if path.exists() and not args.overwrite:
            raise ValueError(f"{path} exists: choose another --out, or give --overwrite")
    if args.time_offset is not None and not abs(args.time_offset) <= MAX_CLOCK_OFFSET:
        raise ValueError(f"--time-offset must be finite and within {MAX_CLOCK_OFFSET:.0f} s, not {args.time_offset}")
    recording = open_source(args.source, SourceOptions(args.rgb_topic, args.thermal_topic, rate=args.rate))
    check_inputs_survive(recording.files(), (args.out, picture))
    if len(recording.cameras) < 2:
        raise ValueError(f"{recording.path} has only the {recording.cameras[0]} camera, and aligning needs both")
    lenses = {} if args.rectified else _lenses(recording)
    with tqdm(recording.images(), "reading", unit="image", leave=False, disable=None) as images:
        rgb, thermal = collect(images, args.start, args.seconds, lenses)
    print(f"aligning {len(rgb.images)} RGB and {len(thermal.images)} thermal images", flush=True)
    alignment = align(rgb, thermal, args.time_offset)

    args.out.parent.mkdir(parents=True, exist_ok=True)
    if not args.out.exists():  # Then no earlier run made the picture.
        set_aside(picture)
    write_whole(picture, cv2.imencode(".png", check_picture(alignment))[1].tobytes())
    alignment.calibration.save(args.out)
    spread = "not measured" if alignment.offset_spread is None else f"within {alignment.offset_spread:.3f} s"
    print(f"homography:  standard error {alignment.uncertainty:.1f} pixels in 640")
    print(f"time offset: {alignment.calibration.time_offset:+.3f} s, added to thermal stamps ({spread})")
    print(f"lenses:      {' and '.join(lenses) + ', from CameraInfo' if lenses else 'taken as undistorted'}")
    print(f"wrote {args.out}; check it in {picture}")
    return 0


def _lenses(recording: Recording) -> dict[str, Lens]:
    """Of the cameras whose driver has a calibration with distortion, and whose topic is not image_proc's output."""
    topics = getattr(recording, "topics", {})
    lenses = {}
    for camera, info in recording.camera_infos().items():
        if Lens.is_in(info) and not is_rectified(topics.get(camera, "")):
            lenses[camera] = Lens.from_camera_info(info)
    return {camera: lens for camera, lens in lenses.items() if lens.distorts}

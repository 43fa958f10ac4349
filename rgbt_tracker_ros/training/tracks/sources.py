"""From the sources that `train` is given to their stores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from rgbt_tracker_ros.data.recording import SourceOptions
from rgbt_tracker_ros.training.examples.clip_cache import fingerprint
from rgbt_tracker_ros.training.tracks.clips import Clip, own_clips
from rgbt_tracker_ros.training.tracks.manifest import PublicSet, checked_out, read_manifest
from rgbt_tracker_ros.training.tracks.public_clips import public_clip
from rgbt_tracker_ros.training.tracks.store import FORMAT_VERSION, TrackStore

_OWN_SHARE = 20.0  # The public sets' shares add up to about 100.


class Source(NamedTuple):
    """share: how often it is drawn from, against the others. identity: changes with its content.

    clips: takes the folder of the public sets' clones.
    """

    name: str
    share: float
    identity: str
    clips: Callable[[Path], Iterable[Clip]]
    public: PublicSet | None = None

    @property
    def credit(self) -> dict[str, str]:
        """What a weights file records of it."""
        keys = ("repository", "commit", "terms") if self.public else ()
        return {"name": self.name} | {key: getattr(self.public, key) for key in keys}

    def store(self, cache: Path) -> TrackStore:
        try:
            return TrackStore(
                cache / f"{self.identity}.patches", partial(self.clips, cache / "clones"), bool(self.public)
            )
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from error


def find_sources(paths: Sequence[Path], options: SourceOptions) -> list[Source]:
    """Each path is a list of public sets, labelled recordings, or a folder of labelled pictures."""
    sources = []
    for path in (each.expanduser() for each in paths):
        if path.suffix.lower() in (".yaml", ".yml") and path.name != "metadata.yaml":  # That one is a bag's.
            for public in read_manifest(path):
                identity = fingerprint((FORMAT_VERSION, replace(public, share=1.0, terms="")))
                sources.append(Source(public.name, public.share, identity, partial(_public_clips, public), public))
        else:
            sources.append(_own_source(path, options))
    return sources


def _own_source(path: Path, options: SourceOptions) -> Source:
    files, clips = own_clips(path, options)
    stats = [(each.name, each.stat().st_size, each.stat().st_mtime_ns) for each in files]
    return Source(path.name, _OWN_SHARE, fingerprint((FORMAT_VERSION, options, stats)), lambda _: clips)


def _public_clips(public: PublicSet, clones: Path) -> Iterator[Clip]:
    with checked_out(public, clones) as clips:
        for name, files in tqdm(clips.items(), public.name, unit="clip", leave=False, disable=None):
            yield public_clip(public, name, files)

"""The challenges that a sequence poses: tags for each frame, and its benchmark's attributes for the whole of it."""

from pathlib import Path

import numpy as np

from rgbt_tracker_ros.data.labels.matlab import load_mat
from rgbt_tracker_ros.data.labels.tables import read_table
from rgbt_tracker_ros.data.readers.layouts import Layout

# What each toolkit's row of flags means, in order.
_FLAGS = {
    "lasher": "NO PO TO HO MB LI HI AIV LR DEF BC SA CM TC FL OV FM SV ARC",
    "otb": "IV OPR SV OCC DEF MB FM IPR OV BC LR",
    "ptb-tir": "DEF OCC SV BC LR FM MB OV IV TC",
    "lsotb-tir": "DEF OCC DIS BC OV SV FM MB TC IV LR ARV vehicle-mounted drone-mounted surveillance hand-held",
}
_FLAG_FOLDERS = ("AttriSeqsTxt", "anno/att", "tiranno/att", "att")


def read_attributes(layout: Layout, frames: int, toolkit: Path | None = None) -> dict[str, np.ndarray]:
    """(frames,) bool by attribute. The toolkit's files are sought in `toolkit`, or else in the folders above."""
    if toolkit and not toolkit.is_dir():
        raise ValueError(f"the folder of attributes {toolkit} does not exist")
    here = layout.folder.resolve()
    names: list[str] = []
    for root in [toolkit, toolkit.parent] if toolkit else [here, *here.parents[:3]]:
        names = names or _flagged(root, layout) or _listed(root, layout) or _in_matrix(root, layout)
    own = layout.folder / "attributes.txt"
    if own.is_file():
        names += [line.strip() for line in own.read_text("utf-8-sig", "replace").splitlines() if line.strip()]
    attributes = {name: np.ones(frames, bool) for name in names}
    for path in tag_files(layout.folder):
        flags = read_table(path).numbers().ravel()[:frames] > 0
        attributes[path.stem] = np.pad(flags, (0, frames - len(flags)))  # VOT leaves out the zeros at the end
    return {name: flags for name, flags in attributes.items() if flags.any()}


def tag_files(folder: Path) -> list[Path]:
    return sorted(path for pattern in ("[!.]*.tag", "[!.]*.label") for path in folder.glob(pattern))


def _flagged(root: Path, layout: Layout) -> list[str]:
    """A file for each sequence, with a flag for each attribute."""
    names = _FLAGS.get(layout.benchmark, "").split()
    for folder in _FLAG_FOLDERS if names else ():
        for path in (root / folder / f"{name}.txt" for name in (layout.name, layout.name.lower())):
            if path.is_file():
                flags = read_table(path).numbers().ravel()
                if len(flags) != len(names):
                    raise ValueError(f"{path} has {len(flags)} flags, but {layout.benchmark} has {len(names)}")
                return [name for name, flag in zip(names, flags, strict=True) if flag > 0]
    return []


def _listed(root: Path, layout: Layout) -> list[str]:
    """A file for each attribute, with a flag for each sequence."""
    index = root / "attr_txt" / "SequencesName.txt"
    sequences = index.read_text("utf-8-sig", "replace").split() if index.is_file() else []
    if layout.benchmark not in ("rgbt210", "rgbt234", "gtot") or layout.name not in sequences:
        return []
    row = sequences.index(layout.name)
    files = sorted(path for path in index.parent.glob("*.txt") if path.stem.isupper())
    return [path.stem for path in files if (read_table(path).numbers()[row : row + 1] > 0).any()]


def _in_matrix(root: Path, layout: Layout) -> list[str]:
    """VTUAV's MATLAB structures: the sequences' names, and a vector of flags for each attribute."""
    for path in sorted(root.glob("AttrMat_*.mat")) if layout.benchmark == "vtuav" else ():
        table = load_mat(path, "attrs")
        sequences = list(np.atleast_1d(table.pop("SequencesName")))
        if layout.name in sequences:
            return [name for name, flags in table.items() if np.atleast_1d(flags)[sequences.index(layout.name)] == 1]
    return []

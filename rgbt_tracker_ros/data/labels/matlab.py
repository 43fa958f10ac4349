"""The MAT files in which the MATLAB toolkits keep results and attributes."""

from pathlib import Path
from typing import Any


def load_mat(path: Path, variable: str) -> Any:
    """One variable, with structures as dicts and cells as lists."""
    from scipy.io import loadmat  # slow to import, and most runs never need it

    try:
        return loadmat(str(path), simplify_cells=True)[variable]
    except Exception as error:  # SciPy raises many kinds on a damaged file
        raise ValueError(f"{path} is not a MAT file (version 7 or earlier) that holds '{variable}'") from error


def save_mat(path: Path, variable: str, value: Any) -> None:
    from scipy.io import savemat

    savemat(str(path), {variable: value}, appendmat=False)

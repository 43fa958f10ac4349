"""Finding the files that ship with the package: weights, presets, recipes and launch files."""

from pathlib import Path


def resource_path(*parts: str) -> Path:
    """The path of a shipped file or folder, such as `resource_path("config", "tracker.yaml")`; it may not exist.

    A checkout holds them at its root. pip and colcon both install them in PREFIX/share/rgbt_tracker_ros.
    """
    checkout = Path(__file__).resolve().parents[1]
    shares = (prefix / "share" / "rgbt_tracker_ros" for prefix in Path(__file__).absolute().parents)
    for root in (checkout, *shares):
        if (root / "package.xml").is_file():
            return root.joinpath(*parts)
    return checkout.joinpath(*parts)

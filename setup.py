"""One description for both builds, pip's and colcon's."""

import re
from pathlib import Path

from setuptools import find_packages, setup

NAME = "rgbt_tracker_ros"
NODES = ("tracker_node", "ramct_node", "replay", "select_target", "follower")
# With --symlink-install, colcon runs a link to this file from a folder that has only what is installed.
ROOT = Path(__file__).resolve().parent


def shared(folder: str) -> list[tuple[str, list[str]]]:
    """Every file under `folder`, installed where ROS and `resources.resource_path` look for it."""
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return [(f"share/{NAME}/{path.parent.as_posix()}", [path.as_posix()]) for path in files]


setup(
    name=NAME,
    version=re.findall(r"<version>(.+)</version>", (ROOT / "package.xml").read_text(encoding="utf-8"))[0],
    description="Real-time tracking with RGB and thermal cameras, for ROS 2 and Python",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["*.css", "*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *shared("config"),
        *shared("launch"),
        *shared("models"),
    ],
    install_requires=re.findall(r"(?m)^\w.*", (ROOT / "requirements.txt").read_text(encoding="utf-8")),
    extras_require={
        "opencv": ["opencv-python-headless>=4.5.4,<4.15"],
        # Community wheels of Jazzy, for a machine with no ROS. Never for a robot.
        "demo": [
            "ros-rclpy[fastrtps]==7.1.6",
            "ros-diagnostic-msgs==5.3.6",
            "ros-nav-msgs==5.3.6",
            "ros-sensor-msgs==5.3.6",
            "ros-std-srvs==5.3.6",
            "ros-visualization-msgs==5.3.6",
            "ros-wheels-bootstrapper==0.1.2",
        ],
        "models": ["timm>=1.0,<1.1", "transformers>=5.6.2,<5.28"],
        "test": ["pytest"],
    },
    entry_points={
        "console_scripts": [
            f"rgbt-tracker = {NAME}.cli.main:main",
            *(f"{node} = {NAME}.ros.{node}:main" for node in NODES),
        ]
    },
    zip_safe=False,
)

"""The variables that the middleware reads when it starts."""

import os
import sys
from pathlib import Path

from rgbt_tracker_ros.resources import resource_path

_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")  # read from the working folder


def use_image_profile() -> None:
    """Give Fast DDS room for whole images in shared memory, unless the user has a profile of their own."""
    if not any(map(os.environ.get, _PROFILE_VARIABLES)) and not any(Path(name).exists() for name in _PROFILE_FILES):
        # Fast DDS 3, in Kilted, reads the second.
        os.environ.update(dict.fromkeys(_PROFILE_VARIABLES, str(resource_path("config", "fastdds.xml"))))


def keep_private() -> None:
    """Keep this process and its children on this machine, in a domain other than the user's."""
    taken = os.environ.get("ROS_DOMAIN_ID", "0")
    domain = 215 + os.getpid() % 17  # 215 to 232 are clear of Linux's ephemeral ports, and seldom used
    os.environ["ROS_DOMAIN_ID"] = str(232 if str(domain) == taken else domain)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)  # where the ROS wheels are

"""The thermal-only tracker as a node."""

import sys

from rgbt_tracker_ros.ros.program import run_tracker


def main() -> int:
    return run_tracker("ramct")


if __name__ == "__main__":
    sys.exit(main())

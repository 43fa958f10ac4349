"""python -m rgbt_tracker_ros is the rgbt-tracker command."""

import sys

from rgbt_tracker_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())

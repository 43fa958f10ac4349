"""From a box to metres, and its filter. No ROS."""

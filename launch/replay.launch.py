"""Plays a bag or a sequence into the tracker node until it ends. Takes the arguments of tracker.launch.py too."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription

ARGUMENTS = {
    "rgb_topic": "The RGB topic in the bag, where there is doubt",
    "thermal_topic": "The thermal topic in the bag, where there is doubt",
    "rate": "Frames a second of a folder or video",
    "start": "The first frame to play, from 0",
    "end": "The last frame to play",
    "speed": "Times the recorded pace",
    "loop": "true starts again at the end",
    "namespace": "Of both nodes",
    "use_sim_time": "true publishes /clock, and the tracker follows it",
}


def generate_launch_description() -> LaunchDescription:
    tracker = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(Path(__file__).with_name("tracker.launch.py"))),
        launch_arguments={"rgb_topic": "", "thermal_topic": "", "required": "true"}.items(),
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument("source", description="A bag, a sequence folder or a video"),
            *(DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS.items()),
            GroupAction([tracker]),
            OpaqueFunction(function=_replay),
        ]
    )


def _replay(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    arguments = [given["source"]]
    for name in ("rgb_topic", "thermal_topic", "rate", "start", "end", "speed"):
        arguments += [f"--{name.replace('_', '-')}", given[name]] if given[name] else []
    for name, flag in (("loop", "--loop"), ("use_sim_time", "--clock")):
        arguments += [flag] if given[name].lower() in ("true", "1") else []
    return [
        Node(
            package="rgbt_tracker_ros",
            executable="replay",
            namespace=given["namespace"] or None,
            arguments=arguments,
            output="screen",
            on_exit=Shutdown(reason="the replay has ended"),
        )
    ]

"""The reference page of the parameters. To remake it:

python -m rgbt_tracker_ros.pipeline.reference > docs/parameters.md
"""

import json
import sys
from typing import Any

from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.position.following import FollowerSettings
from rgbt_tracker_ros.schema import Rule

_INTRODUCTION = """\
# Parameters

<!-- Made by: python -m rgbt_tracker_ros.pipeline.reference > docs/parameters.md -->

The node takes these from a parameter file such as [config/tracker.yaml](../config/tracker.yaml), or from
`--ros-args -p NAME:=VALUE`. The command line takes the same file as `--params-file`, and single values as
`--set NAME=VALUE`. A name that is not on this page, or a value out of range, is an error.

`ros2 param set` changes a live parameter at once. The others change only while the node is
[unconfigured](node.md#lifecycle).
"""
_SECTIONS = {
    "": "Node",
    "detection": "Detectors",
    "targets": "Many targets",
    "position": "Position",
    "sync": "Pairing",
    "catch_up": "Targets drawn on old frames",
    "qos": "Quality of service",
    "rgbt": "RGB-T tracker",
    "ramct": "RAMCT",
}


def reference_page() -> str:
    rows: dict[str, list[str]] = {group: [] for group in _SECTIONS}
    for name, default, rule in NodeSettings().entries():
        rows.setdefault(name.rpartition(".")[0].partition(".")[0], []).append(_row(name, default, rule))
    rows["The example follower, a node of its own"] = [_row(*entry) for entry in FollowerSettings().entries()]
    head = "| Name | Default | Values | Live | Meaning |\n|---|---|---|---|---|"
    tables = ("\n".join([f"## {_SECTIONS.get(group, group)}\n", head, *lines, ""]) for group, lines in rows.items())
    return "\n".join([_INTRODUCTION, *tables])


def _row(name: str, default: Any, rule: Rule) -> str:
    cells = (f"`{name}`", f"`{json.dumps(default)}`", _values(default, rule), "yes" * rule.live, rule.description)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _values(default: Any, rule: Rule) -> str:
    if rule.choices:
        return ", ".join(rule.choices)
    if rule.low is not None:
        return f"from {rule.low:g}" if rule.high is None else f"{rule.low:g} to {rule.high:g}"
    return {bool: "true, false", str: "text", tuple: "list"}.get(type(default), "number")


if __name__ == "__main__":
    sys.stdout.write(reference_page())

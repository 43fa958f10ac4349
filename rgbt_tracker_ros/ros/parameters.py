"""A node's settings as ROS parameters."""

import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.lifecycle import LifecycleNode
from rclpy.node import Node
from rclpy.parameter import Parameter

from rgbt_tracker_ros.schema import NodeParameters, Rule

SettingsT = TypeVar("SettingsT", bound=NodeParameters)


class Parameters(Generic[SettingsT]):
    """Declares every setting on a node, and keeps `settings` in step.

    An unknown or bad override raises ValueError. While `frozen`, only live settings may change.
    """

    def __init__(self, node: Node, defaults: SettingsT, on_change: Callable[[SettingsT], None]) -> None:
        # The public way to see undeclared overrides, having rclpy declare them all, fails on an empty list.
        given = {name: _plain(each.value) for name, each in node._parameter_overrides.items()}
        self.settings = defaults.with_parameters(given)
        self.frozen = False
        self._on_change, self._managed = on_change, isinstance(node, LifecycleNode)
        self._rules = {name: rule for name, _, rule in defaults.entries()}
        for name, value, rule in self.settings.entries():
            declared = [float(each) for each in value] if isinstance(value, tuple) else value
            node.declare_parameter(name, declared, _descriptor(value, rule), ignore_override=True)
        node.add_on_set_parameters_callback(self._set)

    def _set(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {each.name: _plain(each.value) for each in parameters if each.name in self._rules}
        try:
            settings = self.settings.with_parameters(changes)
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        before, after = self.settings.values(), settings.values()
        for name in changes:
            if self.frozen and not self._rules[name].live and before[name] != after[name]:
                remedy = ", or deactivate and clean up" * self._managed
                reason = f"{name} cannot change while the node is configured: restart it{remedy}"
                return SetParametersResult(successful=False, reason=reason)
        if settings != self.settings:
            self.settings = settings
            self._on_change(settings)
        return SetParametersResult(successful=True)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _descriptor(value: Any, rule: Rule) -> ParameterDescriptor:
    # Typed dynamically so that 5 is as good as 5.0; the settings check the type.
    descriptor = ParameterDescriptor(description=rule.description, dynamic_typing=isinstance(value, float | tuple))
    if rule.choices:
        descriptor.additional_constraints = f"one of {', '.join(rule.choices)}"
    elif rule.low is not None and isinstance(value, float):
        high = sys.float_info.max if rule.high is None else float(rule.high)
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(rule.low), to_value=high)]
    elif rule.low is not None:
        high = sys.maxsize if rule.high is None else rule.high
        descriptor.integer_range = [IntegerRange(from_value=int(rule.low), to_value=int(high))]
    return descriptor

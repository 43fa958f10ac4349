"""Typed settings, written once: ROS parameters, YAML checks and reference pages derive from them."""

import dataclasses
import difflib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

SettingsT = TypeVar("SettingsT", bound="Settings")

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")


@dataclass(frozen=True)
class Rule:
    """What one setting means and may hold. A `live` one may change while a tracker runs."""

    description: str
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    live: bool = False


def setting(
    default: Any,
    description: str,
    low: float | None = None,
    high: float | None = None,
    *,
    choices: tuple[str, ...] = (),
    live: bool = False,
) -> Any:
    """A field of a `Settings` class. Its type is that of `default`: bool, int, float, str or tuple."""
    return dataclasses.field(default=default, metadata={"rule": Rule(description, low, high, choices, live)})


@dataclass(frozen=True)
class Settings:
    """Base of frozen dataclasses whose fields are `setting`s or nested `Settings`."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if "rule" in field.metadata:
                value = _checked(field.name, getattr(self, field.name), field.default, field.metadata["rule"])
                object.__setattr__(self, field.name, value)

    def entries(self, prefix: str = "") -> Iterator[tuple[str, Any, Rule]]:
        """Dotted name, value and rule of every setting."""
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Settings):
                yield from value.entries(f"{prefix}{field.name}.")
            else:
                yield prefix + field.name, value, field.metadata["rule"]

    def values(self) -> dict[str, Any]:
        """Every value by dotted name."""
        return {name: value for name, value, _ in self.entries()}

    def updated(self: SettingsT, changes: Mapping[str, Any]) -> SettingsT:
        """A copy with `changes`, given by dotted names or as nested mappings."""
        flat, known = flatten(changes), self.values()
        for name in sorted(flat.keys() - known.keys()):
            close = difflib.get_close_matches(name, known, n=1)
            raise ValueError(f"unknown setting '{name}'" + (f"; did you mean '{close[0]}'?" if close else ""))
        return _replaced(self, flat, "")


@dataclass(frozen=True)
class NodeParameters(Settings):
    """All the settings of one ROS node."""

    def with_parameters(self: SettingsT, parameters: Mapping[str, Any]) -> SettingsT:
        """A copy with ROS parameters applied, less ROS's own. An empty one takes its default."""
        defaults = type(self)().values()
        own = {name: value for name, value in flatten(parameters).items() if name.partition(".")[0] not in _ROS_OWN}
        return self.updated({name: defaults.get(name) if value is None else value for name, value in own.items()})


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one mapping with dotted names."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{name}."))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def _replaced(settings: SettingsT, changes: Mapping[str, Any], prefix: str) -> SettingsT:
    values = {}
    for field in dataclasses.fields(settings):
        name, value = prefix + field.name, getattr(settings, field.name)
        if isinstance(value, Settings):
            values[field.name] = _replaced(value, changes, f"{name}.")
        elif name in changes:
            values[field.name] = _checked(name, changes[name], field.default, field.metadata["rule"])
    return dataclasses.replace(settings, **values)


def _checked(name: str, value: Any, default: Any, rule: Rule) -> Any:
    kind = type(default)
    if kind is float and type(value) is int:
        value = float(value) if abs(value) < 1e308 else math.inf
    if kind is tuple and isinstance(value, list):
        value = tuple(value)
    # YAML reads a bare off as false.
    if rule.choices and (choice := "off" if value is False else str(value).lower()) in rule.choices:
        value = choice
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise ValueError(f"{name} must be of type {'list' if kind is tuple else kind.__name__}, not {value!r}")
    if rule.choices and value not in rule.choices:
        raise ValueError(f"{name} must be one of {', '.join(rule.choices)}, not {value!r}")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    if rule.low is not None and value < rule.low:
        raise ValueError(f"{name} must be at least {rule.low}, not {value}")
    if rule.high is not None and value > rule.high:
        raise ValueError(f"{name} must be at most {rule.high}, not {value}")
    return value

"""Log messages, throttled by cause. rclpy throttles by line of code, so one cause would hide another."""

import re
import time
import traceback
from typing import Any

_MAX_CAUSES = 256


class Log:
    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._said: dict[str, float] = {}

    def info(self, text: str) -> None:
        if self._is_due(text, 1.0):
            self._logger.info(text)

    def warn(self, text: str, every: float = 10.0) -> None:
        """At most once in `every` seconds for texts that differ only in their numbers."""
        if self._is_due(text, every):
            self._logger.warning(text)

    def fault(self, error: Exception) -> None:
        """An error that nothing expected: once, with the place where it arose."""
        place = traceback.extract_tb(error.__traceback__)[-1]
        text = f"a step failed, and the node goes on: {type(error).__name__}: {error} ({place.filename}:{place.lineno})"
        if self._is_due(text, 600.0):
            self._logger.error(text)

    def _is_due(self, text: str, every: float) -> bool:
        cause, now = re.sub(r"-?[\d.]+", "", text), time.monotonic()
        if cause in self._said and now - self._said[cause] < every:
            return False
        if len(self._said) >= _MAX_CAUSES:
            del self._said[next(iter(self._said))]
        self._said[cause] = now
        return True

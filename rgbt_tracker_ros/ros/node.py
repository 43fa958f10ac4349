"""The tracker as a managed node."""

import gc
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_srvs.srv import Trigger

from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.ros.equipment import Equipment
from rgbt_tracker_ros.ros.log import Log
from rgbt_tracker_ros.ros.loop import TrackingLoop
from rgbt_tracker_ros.ros.outputs import Outputs
from rgbt_tracker_ros.ros.parameters import Parameters

_TICK_SECONDS = 0.1


class TrackerNode(LifecycleNode):
    """Configuring loads the tracker and advertises; activating subscribes. With `autostart` it does both itself.

    Raises ValueError or OSError for bad parameters and, with `autostart`, for files that do not load.
    """

    def __init__(self, tracker: str = "rgbt", **options: Any) -> None:
        """`tracker` is the default of that parameter. `options` are those of rclpy's Node."""
        super().__init__("rgbt_tracker", **options)
        self.log = Log(self.get_logger())
        self._equipment: Equipment | None = None
        self._outputs: Outputs | None = None
        self._loop: TrackingLoop | None = None
        self._declared = Parameters(self, NodeSettings(tracker=tracker), self._apply)
        self.create_service(Trigger, "~/reset", self._reset)
        # Steady time, so that timeouts work while /clock is paused or absent.
        self.create_timer(_TICK_SECONDS, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        if self.settings.autostart:
            self._equipment = Equipment.load(self.settings)  # here, because a transition swallows errors
            self.trigger_configure()
            if self.trigger_activate() != TransitionCallbackReturn.SUCCESS:
                raise ValueError("the node could not be activated")

    @property
    def settings(self) -> NodeSettings:
        return self._declared.settings

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._equipment = self._equipment or Equipment.load(self.settings)
        except (ValueError, OSError) as error:
            self.get_logger().error(f"cannot configure: {error}")
            return TransitionCallbackReturn.FAILURE
        self._outputs = Outputs(self, self._equipment.vision_msgs)
        self._declared.frozen = True
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._equipment and self._outputs
        settings = self.settings
        self._loop = TrackingLoop(self, self.log, settings, self._equipment, self._outputs)
        # A full collection would walk all of torch, and cost several frames. Garbage that is frozen stays, though.
        gc.collect()
        gc.freeze()
        waiting = "" if settings.initial_box else f"; give it a target on {self.resolve_topic_name('~/target')}"
        tracker = self._equipment.tracker
        self.log.info(f"{settings.tracker} is ready on {tracker.device} ({tracker.runtime}){waiting}")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop()
        if self._outputs:
            self._outputs.close()
        self._equipment = self._outputs = None
        self._declared.frozen = False
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        if self.context.ok():
            self._stop()
        # rclpy leaves this to the garbage collector, and until then the node stays in the DDS graph.
        self._state_machine.destroy_when_not_in_use()
        super().destroy_node()

    def _stop(self) -> None:
        """Whoever follows the target hears LOST."""
        if self._loop:
            self._loop.close()
            self._loop = None
            gc.unfreeze()

    def _tick(self) -> None:
        if self._loop:
            self._loop.tick()

    def _apply(self, settings: NodeSettings) -> None:
        if self._loop:
            self._loop.configure(settings)

    def _reset(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = True
        response.message = "dropped the target" if self._loop and self._loop.reset() else "there was no target"
        return response

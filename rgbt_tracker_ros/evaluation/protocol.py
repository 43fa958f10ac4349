"""How a tracker is run on a sequence, and how each benchmark's toolkit scores the run."""

from dataclasses import dataclass, replace

from rgbt_tracker_ros.schema import Settings, setting

ONE_PASS, RESETS, STARTS, REAL_TIME = "one-pass", "resets", "starts", "real-time"


@dataclass(frozen=True)
class Protocol(Settings):
    mode: str = setting(
        "auto",
        "auto is the benchmark's own: resets for VOT, else one pass",
        choices=("auto", ONE_PASS, RESETS, REAL_TIME),
    )
    starts: int = setting(0, "Runs from this many evenly spaced frames, each toward the farther end", 0, 1000)
    reverse: bool = setting(False, "One pass from the last frame to the first")
    jitter: float = setting(0.0, "Most that a start box is moved and resized at random, as a share of its size", 0, 0.5)
    seed: int = setting(0, "Of the jitter", 0)
    frame_ms: float = setting(0.0, "In real time, what each frame costs in place of the measured time", 0.0, 60000.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.starts or self.reverse) and self.mode in (RESETS, REAL_TIME):
            raise ValueError(f"{self.mode} runs once, forwards: it cannot be used with starts or reverse")
        if self.starts and self.reverse:
            raise ValueError("the later starts already run backwards: choose starts or reverse")
        if self.frame_ms and self.mode != REAL_TIME:
            raise ValueError("a time for each frame applies only in real time")

    def mode_for(self, benchmark: str) -> str:
        if self.starts:
            return STARTS
        if self.mode != "auto":
            return self.mode
        return RESETS if benchmark == "vot" and not self.reverse else ONE_PASS


@dataclass(frozen=True)
class Rules:
    """Where the toolkits differ.

    pixels: the precision threshold. `strict` makes an error of exactly that much a miss.
    pooled: every frame counts equally, not every sequence.
    trapezoid: success is the area under the curve, not the mean of its 21 points.
    normalised_at: the threshold of normalised precision; None for the mean of its curve up to 0.5.
    first_frame: whether the start frame is "unscored", scored as "given", or replaced by the "truth".
    absent: a frame whose label has no size is "unscored", "plain" (a box like any other, so a miss), or "void". A
        void frame is one with any label value of 0 or less, and is a hit for precision and a miss for success.
    holds: a result with no box takes the one before it.
    rounds: results are rounded to whole pixels.
    maximum: the measures are named MPR and MSR, for the better of the two cameras' labels.
    """

    title: str
    pixels: float = 20.0
    strict: bool = False
    pooled: bool = False
    trapezoid: bool = False
    normalised_at: float | None = None
    first_frame: str = "unscored"
    absent: str = "unscored"
    holds: bool = False
    rounds: bool = False
    maximum: bool = False


_OTB = Rules("OTB", first_frame="truth", absent="void", holds=True)
RULES = {
    "generic": Rules("Recordings"),
    "gtot": Rules("GTOT", 5.0, True, True, True, first_frame="given", absent="plain", rounds=True, maximum=True),
    "rgbt210": Rules("RGBT210", first_frame="truth", absent="plain", rounds=True),
    "rgbt234": Rules("RGBT234", first_frame="given", absent="plain", rounds=True, maximum=True),
    "lasher": replace(_OTB, title="LasHeR", normalised_at=0.2, rounds=True),
    "vtuav": Rules("VTUAV", first_frame="given", absent="plain", maximum=True),
    "ptb-tir": replace(_OTB, title="PTB-TIR"),
    "lsotb-tir": replace(_OTB, title="LSOTB-TIR"),
    "vot": Rules("VOT"),
    "otb": _OTB,
}

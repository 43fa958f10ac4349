"""The part of the crop that the box network sees."""

from torch import Tensor
from torch.nn import functional

from rgbt_tracker_ros.tracking.step.boxes.box_network import FIELD, PIXELS


class Field:
    """The middle of each crop. Training moves and zooms it at random, which is why it is an object.

    Places in a field are in shares of the crop that it would be the middle of. Boxes are the step's, (rows, 4).
    """

    def image(self, crops: Tensor) -> Tensor:
        return self.cut(crops, PIXELS)

    def pixels_across(self, resolution: Tensor) -> Tensor:
        """The camera's own pixels across the crop that this field is the middle of. See `Controls`."""
        return resolution

    def cut(self, maps: Tensor, side: int, moves: bool = True) -> Tensor:
        """(rows, channels, side, side) of maps of whole crops. Without `moves` they are only zoomed."""
        margin = round(int(maps.shape[-1]) * (1 - FIELD) / 2)
        maps = maps[..., margin:-margin, margin:-margin]
        return maps if maps.shape[-1] == side else functional.interpolate(maps, (side, side), mode="bilinear")

    def to_crop(self, boxes: Tensor) -> Tensor:
        return boxes

    def from_crop(self, centre: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        """Each is (rows, 2)."""
        return centre, size

"""SAM 2.1 through transformers, following one thing through pictures that come one at a time."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.weights.pretrained import pretrained

DEFAULT_MODEL = "facebook/sam2.1-hiera-tiny"
# Half of the side that it was trained at, and a sixth of the time. A window around the target keeps the detail.
SIDE = 512
_REMEMBERED = 16  # past frames that it attends to
_MEAN, _DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
_CORNERS = 2, 3  # SAM's labels for the points of a box
_CRUMB = 0.1  # A part of the mask under this share of the largest is left out of the box.


class Segment(NamedTuple):
    """box: None where it is absent. presence: the probability that it is not. quality: the mask's predicted IoU."""

    box: Box | None
    presence: float
    quality: float


def load_sam(name_or_folder: str, device: torch.device) -> Any:
    config = pretrained("Sam2VideoConfig", name_or_folder)
    config.image_size = config.prompt_encoder_config.image_size = SIDE
    config.memory_attention_rope_feat_sizes = [SIDE // 16] * 2
    config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
    model, report = pretrained(
        "Sam2VideoModel", name_or_folder, config=config, use_safetensors=True, output_loading_info=True
    )
    if missing := report["missing_keys"]:  # They would be random.
        raise ValueError(f"'{name_or_folder}' is not SAM 2.1 for video: it lacks {len(missing)} of the weights")
    return model.eval().to(device)


class Segmenter:
    """One thing in one camera. `first` is its segment in the picture on which its box was given.

    Pictures are (512, 512, 3) uint8, and boxes are in their pixels.
    """

    def __init__(self, model: Any, picture: np.ndarray, box: Box) -> None:
        from transformers import Sam2VideoInferenceSession

        self._model, self._index = model, 0
        self._session = Sam2VideoInferenceSession(
            inference_device=model.device, inference_state_device=model.device, dtype=torch.float32
        )
        corners = {"point_coords": torch.tensor([[box.corners[::2]]]), "point_labels": torch.tensor([[_CORNERS]])}
        self._session.add_point_inputs(self._session.obj_id_to_idx(0), 0, corners)
        self._session.obj_with_new_inputs.append(0)
        self._past = self._session.output_dict_per_obj[0]["non_cond_frame_outputs"]
        self.first = self.follow(picture)

    def follow(self, picture: np.ndarray, expected: Box | None = None) -> Segment:
        """Of SAM's three masks it takes a good one that fits the `expected` box. The best may join a neighbour."""
        pixels = (torch.from_numpy(picture).permute(2, 0, 1) / 255 - _MEAN) / _DEVIATION
        chosen: list[float] = []  # The model gives back one mask, but not how good it is.

        def choose(_decoder: Any, _inputs: Any, outputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
            masks, qualities, *rest = outputs
            merits = qualities + qualities.new_tensor([_fit(_box_around(mask), expected) for mask in masks[0, 0]])
            chosen.append(float(qualities.flatten()[merits.argmax()]))
            return masks, merits, *rest

        with self._model.mask_decoder.register_forward_hook(choose), torch.inference_mode():
            output = self._model(self._session, self._index, pixels)
        # The session would keep every frame and every mask.
        self._session.processed_frames = None
        self._session.frames_tracked_per_obj[0].clear()
        self._past.pop(self._index - _REMEMBERED, None)
        self._session.cache.clear_all()
        self._index += 1
        return Segment(_box_around(output.pred_masks[0, 0]), float(output.object_score_logits.sigmoid()), chosen[0])

    def take_back(self) -> None:
        """Forget the last picture, so that a wrong or empty mask does not push out the right ones."""
        self._index -= 1
        del self._past[self._index]


def _fit(box: Box | None, expected: Box | None) -> float:
    """0 to 1: half for its overlap, and half for its size alone, as the place is less certain."""
    return (box.iou(expected) + box.iou(box.resized(expected.width, expected.height))) / 2 if box and expected else 0.0


def _box_around(logits: torch.Tensor) -> Box | None:
    mask = cv2.resize(logits.cpu().numpy(), (SIDE, SIDE)) > 0
    parts = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:]
    if not len(parts):
        return None
    parts = parts[parts[:, 4] >= _CRUMB * parts[:, 4].max()]
    return Box.around(np.concatenate([parts[:, :2], parts[:, :2] + parts[:, 2:4]]).tolist())

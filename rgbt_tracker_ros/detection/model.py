"""An object detector from the Hugging Face hub or from a folder, through transformers."""

import difflib
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rgbt_tracker_ros.detection.settings import DetectionSettings
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.normalisation import as_picture
from rgbt_tracker_ros.tracking.result import Detection
from rgbt_tracker_ros.weights.pretrained import pretrained

_LEAST_SCORE = 0.3  # Weaker detections start nothing, but keep a target that is partly hidden.
# From timm's names for the layers of a ResNet to those of transformers' own.
_RESNET_NAMES = {
    r"model\.conv1\.": "model.embedder.embedder.convolution.",
    r"model\.bn1\.": "model.embedder.embedder.normalization.",
    **{rf"model\.layer{stage + 1}\.": f"model.encoder.stages.{stage}.layers." for stage in range(4)},
    **{rf"\.conv{place + 1}\.": f".layer.{place}.convolution." for place in range(3)},
    **{rf"\.bn{place + 1}\.": f".layer.{place}.normalization." for place in range(3)},
    r"\.downsample\.0\.": ".shortcut.convolution.",
    r"\.downsample\.1\.": ".shortcut.normalization.",
}


class ModelDetector:
    problem = ""

    def __init__(self, name: str | Path, camera: str, device: str, settings: DetectionSettings, side: int = 0) -> None:
        """A model that takes images of any size gets them with their shorter `side` at this, if it is given."""
        self.camera, self._device = camera, device
        self._processor = pretrained("AutoImageProcessor", name)
        if side and self._processor.size.get("shortest_edge"):
            self._processor.size = {"shortest_edge": side, "longest_edge": 2 * side}
        model = _load(name)
        self._model, self._labels = model.to(device, memory_format=torch.channels_last), model.config.id2label
        known = sorted({label.lower() for label in self._labels.values()})
        for unknown in sorted(settings.wanted.difference(known)):
            close = difflib.get_close_matches(unknown, known, cutoff=0)
            raise ValueError(
                f"detection.classes has '{unknown}', which {name} lacks; its nearest are {', '.join(close)}"
            )

    def __call__(self, pixels: np.ndarray, time: float) -> list[Detection]:
        inputs = self._processor(images=as_picture(pixels), input_data_format="channels_last", return_tensors="pt")
        with torch.inference_mode():
            outputs = self._model(**inputs.to(self._device))
        (found,) = self._processor.post_process_object_detection(outputs, _LEAST_SCORE, [pixels.shape[:2]])
        rows = zip(*(found[name].tolist() for name in ("boxes", "scores", "labels")), strict=True)
        return [
            Detection(Box(left, top, right - left, bottom - top), score, self._labels[label])
            for (left, top, right, bottom), score, label in rows
            if min(right - left, bottom - top) >= 1
        ]


def _load(name: str | Path) -> Any:
    """DETR's ResNet-50 is built without timm, whose torchvision does not load beside many robots' own torch."""
    config, options = pretrained("AutoConfig", name), {}
    backbone = getattr(config, "backbone_config", None)
    if config.model_type == "detr" and getattr(backbone, "backbone", "") == "resnet50" and not config.dilation:
        config.backbone_config = type(config).sub_configs["backbone_config"].for_model("resnet", out_indices=[4])
        options = {"key_mapping": _RESNET_NAMES}
    model, report = pretrained(
        "AutoModelForObjectDetection", name, config=config, use_safetensors=True, output_loading_info=True, **options
    )
    if missing := report["missing_keys"]:  # They would be random.
        raise ValueError(f"'{name}' is not a whole detector: it lacks {len(missing)} of the weights")
    return model.eval()

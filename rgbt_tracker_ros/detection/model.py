"""An object detector from the Hugging Face hub or from a folder, through transformers."""

import difflib
from pathlib import Path

import numpy as np
import torch

from rgbt_tracker_ros.detection.settings import DetectionSettings
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.normalisation import as_picture
from rgbt_tracker_ros.tracking.result import Detection
from rgbt_tracker_ros.weights.pretrained import pretrained

_LEAST_SCORE = 0.3  # Weaker detections start nothing, but keep a target that is partly hidden.


class ModelDetector:
    def __init__(self, name: str | Path, camera: str, device: str, settings: DetectionSettings) -> None:
        self.camera, self._device = camera, device
        self._processor = pretrained("AutoImageProcessor", name)
        model = pretrained("AutoModelForObjectDetection", name, use_safetensors=True).eval()
        self._model, self._labels = model.to(device), model.config.id2label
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

"""The folder that a run fills, and resumes from."""

import logging
import shutil
from pathlib import Path
from typing import Any

import yaml

from rgbt_tracker_ros.settings import Settings
from rgbt_tracker_ros.training.checkpoint import Checkpoint

WEIGHTS_NAME = "weights.safetensors"
RECIPE_NAME = "recipe.yaml"
CHECKPOINT_NAME = "checkpoint.safetensors"
CURVES_NAME = "tensorboard"

logger = logging.getLogger(__name__)


def resume(out: Path, identity: dict[str, Any], overwrite: bool) -> Checkpoint:
    if out.exists() and not out.is_dir():
        raise ValueError(f"{out} is a file; --out takes a folder")
    if overwrite:
        return Checkpoint(identity)
    remedy = "choose another --out, or give --overwrite"
    if not (out / CHECKPOINT_NAME).exists():
        for name in (WEIGHTS_NAME, RECIPE_NAME):
            if (out / name).exists():
                raise ValueError(f"{out / name} exists: {remedy}")
        return Checkpoint(identity)
    state = Checkpoint.load(out / CHECKPOINT_NAME)
    if differences := [name for name, value in identity.items() if state.identity.get(name) != value]:
        raise ValueError(f"{out} holds a run that differs in {', '.join(differences)}: {remedy}")
    if not (out / WEIGHTS_NAME).exists():
        logger.info("Resuming %s at step %d.", out, state.step)
    return state


def begin(out: Path, recipe: Settings, state: Checkpoint, overwrite: bool) -> None:
    """An earlier run is only removed once this one is sure to start."""
    out.mkdir(parents=True, exist_ok=True)
    if overwrite:
        (out / WEIGHTS_NAME).unlink(missing_ok=True)
        shutil.rmtree(out / CURVES_NAME, ignore_errors=True)
    state.save(out / CHECKPOINT_NAME)
    (out / RECIPE_NAME).write_text(yaml.safe_dump(recipe.values(), sort_keys=False), encoding="utf-8")

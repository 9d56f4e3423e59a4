"""Finding the checkpoint to resume from."""

import json
import os
from pathlib import Path

from transformers.trainer import TRAINER_STATE_NAME

from hfmulti.errors import HfmultiError


def steps_in(checkpoint: Path) -> int | None:
    """The updates done, or None if saving was cut short. Trainer writes its state last."""
    try:
        return int(json.loads((checkpoint / TRAINER_STATE_NAME).read_bytes())["global_step"])
    except (OSError, ValueError):
        return None


def to_resume(given: str | os.PathLike[str] | bool | None, output_dir: str) -> Path | None:
    """True is the latest whole checkpoint: a run may have been killed while it saved a later one."""
    if not given:
        return None
    if given is not True:
        if steps_in(Path(given)) is None:
            raise HfmultiError(f"{given} is no whole checkpoint: its {TRAINER_STATE_NAME} is missing or cut short.")
        return Path(given)
    whole = {steps: path for path in Path(output_dir).glob("checkpoint-*") if (steps := steps_in(path)) is not None}
    if not whole:
        raise HfmultiError(f"There is no whole checkpoint in {output_dir} to resume from.")
    return whole[max(whole)]

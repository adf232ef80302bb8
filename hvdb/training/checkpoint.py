"""A training run's state in one safetensors file, replaced atomically."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from hvdb.errors import FormatError, check_version
from hvdb.files import write_atomically
from hvdb.training.learner import Learner

FORMAT = 1
CHECKPOINT = "checkpoint.safetensors"


def save_checkpoint(folder: Path, learner: Learner, notes: dict[str, Any]) -> None:
    tensors = {f"model/{name}": value for name, value in learner.state_dict().items()}
    for number, state in learner.optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{number}/{name}": value for name, value in state.items()}
    tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
    write_atomically(folder / CHECKPOINT, save(tensors, {"notes": json.dumps({"format": FORMAT, **notes})}))


def read_notes(folder: Path) -> dict[str, Any]:
    try:
        with safe_open(folder / CHECKPOINT, "pt") as file:
            notes: dict[str, Any] = json.loads(file.metadata()["notes"])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise FormatError(f"{folder / CHECKPOINT} is damaged, or hvdb did not write it.") from error
    check_version(f"The checkpoint in {folder}", notes.get("format"), FORMAT)
    return notes


def restore_checkpoint(folder: Path, learner: Learner) -> None:
    weights: dict[str, Tensor] = {}
    states: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, value in load_file(folder / CHECKPOINT).items():
        match key.split("/"):
            case ["model", name]:
                weights[name] = value
            case ["optimizer", number, name]:
                states[int(number)][name] = value
    learner.load_state_dict(weights)
    learner.optimizer.load_state_dict({**learner.optimizer.state_dict(), "state": dict(states)})

"""Storage of a labeler's settings as JSON, and of its weights as safetensors."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

Tensors = dict[str, Any]


def save_weights(stem: Path, settings: dict[str, Any], groups: dict[str, Tensors]) -> None:
    """Write `<stem>.json` and `<stem>.safetensors`.

    Args:
        stem: The path of both files, without a suffix.
        settings: The content of the JSON file.
        groups: Named groups of tensors. A tensor is stored as `<group>/<name>`.
    """
    tensors = {
        f"{group}/{name}": np.ascontiguousarray(tensor)
        for group, group_tensors in groups.items()
        for name, tensor in group_tensors.items()
    }
    stem.with_suffix(".safetensors").write_bytes(save(tensors))
    stem.with_suffix(".json").write_text(json.dumps(settings), encoding="utf-8")


def load_weights(stem: Path) -> tuple[dict[str, Any], dict[str, Tensors]]:
    """Read the files that `save_weights` wrote.

    Args:
        stem: The path of both files, without a suffix.

    Returns:
        The settings, and the groups of tensors. A missing group is empty.
    """
    groups: dict[str, Tensors] = defaultdict(dict)
    for key, tensor in load_file(stem.with_suffix(".safetensors")).items():
        group, _, name = key.partition("/")
        groups[group][name] = tensor
    return json.loads(stem.with_suffix(".json").read_bytes()), groups

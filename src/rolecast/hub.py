"""Share models on the Hugging Face hub: downloads and model cards."""

import re
from collections.abc import Sequence
from pathlib import Path

from rolecast import __version__
from rolecast.errors import make_file_error
from rolecast.utils.files import MANIFEST_FILE, hash_file, read_managed_files

CARD_FILE = "README.md"

_HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w./-]+))?", re.ASCII)
_MAX_LISTED_FRAMES = 50
_CARD = """\
---
library_name: rolecast
pipeline_tag: token-classification
tags:
  - semantic-role-labeling
{license_field}---

# A rolecast model

This is a semantic role labeler of the kind `{labeler_name}`, saved by rolecast {version}.

```python
import rolecast

model = rolecast.load("OWNER/NAME")  # The name of this repository.
print(model("Your text.").rows())
```

## Frames

{frames}

## Training data

Describe your seeds and text here. rolecast does not overwrite this card after you edit it.
{license_note}"""
_LICENSE_NOTE = """
## License

A model that was trained from a bundled rolecast model contains modified copies of its weights,
which are under CC BY-SA 4.0. They were trained on annotations by the Berkeley FrameNet project and
by the PropBank and UD English EWT annotators.
"""


def is_hub_name(name: str | Path) -> bool:
    """Return whether a model's name is a string of the form `owner/name` and not a local path.

    Args:
        name: The name, optionally followed by `@revision`.
    """
    return isinstance(name, str) and bool(_HUB_NAME.fullmatch(name)) and not Path(name).exists()


def download_model(name: str) -> Path:
    """Download the files that a model's manifest lists, unless they are in the hub's cache.

    Args:
        name: A name that `is_hub_name` accepts.

    Returns:
        The model's directory in the hub's cache.

    Raises:
        RolecastError: If the repository is missing, unreachable, or not a rolecast model.
    """
    from huggingface_hub import hf_hub_download

    repository, _, revision = name.partition("@")
    try:
        directory = Path(
            hf_hub_download(repository, MANIFEST_FILE, revision=revision or None)
        ).parent
        for filename in read_managed_files(directory, "model").keys() - {CARD_FILE}:
            hf_hub_download(repository, filename, revision=directory.name)
    except Exception as error:  # The hub's and its HTTP client's errors share no narrower base.
        cause = str(error).strip().partition("\n")[0]
        message = (
            "there is no model here, and no rolecast model of this name could be downloaded from "
            f"the Hugging Face hub ({cause}). Check the name, the network and your access token."
        )
        raise make_file_error(name, None, message) from error
    return directory


def has_user_card(directory: Path) -> bool:
    """Return whether a directory has a model card that rolecast did not write, or was edited.

    Args:
        directory: A model's directory, which may not exist.
    """
    path = directory / CARD_FILE
    return path.is_file() and read_managed_files(directory).get(CARD_FILE) != hash_file(path)


def render_card(labeler_name: str, frames: Sequence[str]) -> str:
    """Create a model card. It holds no training text.

    Args:
        labeler_name: The model's `kind`.
        frames: The names of its frames.

    Returns:
        Markdown with the hub's metadata header.
    """
    # An indented block is literal, whatever characters the names contain.
    lines = [f"    {' '.join(frame.split())}" for frame in frames[:_MAX_LISTED_FRAMES]]
    if len(frames) > _MAX_LISTED_FRAMES:
        lines.append(f"\nThere are {len(frames):,} in all, which `model.frames` lists.")
    is_encoder = labeler_name == "encoder"
    return _CARD.format(
        license_field="license: cc-by-sa-4.0\n" if is_encoder else "",
        license_note=_LICENSE_NOTE if is_encoder else "",
        labeler_name=labeler_name,
        version=__version__,
        frames="\n".join(lines),
    )

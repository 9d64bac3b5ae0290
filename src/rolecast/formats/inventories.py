"""Frame inventories from a FrameNet release, PropBank frame files or a table."""

from collections import Counter
from pathlib import Path

from rolecast.data.inventory import Inventory
from rolecast.errors import make_file_error
from rolecast.formats.detection import detect_format
from rolecast.formats.discovery import iter_sources
from rolecast.formats.framenet.release import find_release, read_frame_directory
from rolecast.formats.registry import FORMATS, import_function
from rolecast.formats.sources import log_warning_counts

_EXPECTED_INPUT = (
    "a frame inventory is expected here: framenet:1.7, the directory of a FrameNet release, "
    "PropBank frame files, or a CSV, TSV or xlsx table with the columns frame and role."
)


def read_inventory(source: str | Path) -> Inventory:
    """Read a frame inventory.

    Args:
        source: A release name such as "framenet:1.7", or a file, directory or archive.

    Returns:
        The frames by name.

    Raises:
        RolecastError: If `source` does not exist, is malformed, or defines no frames.
    """
    release = find_release(source)
    if release and (release.directory / "frame").is_dir():
        return read_frame_directory(release.directory / "frame")
    if release or not Path(source).exists():
        cause = "the directory has no frame/ in it" if release else "there is no such file"
        raise make_file_error(source, None, f"{cause}, and {_EXPECTED_INPUT}")
    inventory: Inventory = {}
    skipped: Counter[str] = Counter()
    for file in iter_sources(source, None, skipped):
        format = FORMATS[detect_format(file)]
        is_single_file = file.path == Path(source)
        if format.inventory and (is_single_file or format.name != "text"):
            inventory |= import_function(format.inventory)(file)
        elif is_single_file:
            raise file.make_error(
                None, f"this holds sentences ({format.name}), but {_EXPECTED_INPUT}"
            )
        else:
            skipped[f"file that is not an inventory ({format.name})"] += 1
    if not inventory:
        raise make_file_error(source, None, f"it lists no frames, but {_EXPECTED_INPUT}")
    log_warning_counts(f"Skipped or repaired in {source}", skipped)
    return inventory

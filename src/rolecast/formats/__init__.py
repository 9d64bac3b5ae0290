"""Reading and writing sentences: one module or package per format, behind `read` and `write`."""

from typing import TYPE_CHECKING, Any

from rolecast.formats.inputs import Data, iter_inputs, list_input_paths
from rolecast.formats.reader import list_source_files, read, read_annotated
from rolecast.formats.registry import import_function
from rolecast.formats.writer import validate_destination, write

if TYPE_CHECKING:
    from rolecast.formats.inventories import read_inventory

__all__ = [
    "Data",
    "iter_inputs",
    "list_input_paths",
    "list_source_files",
    "read",
    "read_annotated",
    "read_inventory",
    "validate_destination",
    "write",
]


def __getattr__(name: str) -> Any:
    if name == "read_inventory":  # imported lazily: reading sentences needs none of its imports
        return import_function("inventories.read_inventory")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

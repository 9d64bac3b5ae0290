"""Reader for a frame inventory in a table, with a row for each role or each frame."""

import re

from rolecast.data.inventory import Frame, Inventory, RoleType
from rolecast.data.names import normalize_name, warn_about_similar_names
from rolecast.formats.framenet.reader import PARTS_OF_SPEECH, parse_lexical_unit
from rolecast.formats.sources import MalformedRecordError, Source
from rolecast.formats.tabular.rows import iter_tables, normalize_column_name

_COLUMN_ALIASES = {
    "frame": ("frame",),
    "roles": ("role", "roles", "frame element", "frame elements", "fe"),
    "core": ("core type", "core", "coretype", "type"),
    "definition": ("definition", "description"),
    "words": ("words", "lexical units", "lexical unit", "lemmas", "predicates"),
}
_CORE_TYPES = {
    **dict.fromkeys(("core", "yes", "y", "true", "1", "x"), "Core"),
    **dict.fromkeys(("peripheral", "no", "n", "false", "0", "non-core"), "Peripheral"),
    "core-unexpressed": "Core-Unexpressed",
    "extra-thematic": "Extra-Thematic",
    "": "",
}
_HINT = "A frame inventory has the columns frame and role, and may have core, definition and words."


def read_delimited(source: Source) -> Inventory:
    """Read a frame inventory from a CSV or TSV file.

    Args:
        source: The input file.

    Returns:
        The inventory.

    Raises:
        RolecastError: If the table is malformed or has no frames.
    """
    return _read_inventory(source, is_workbook=False)


def read_workbook(source: Source) -> Inventory:
    """Read a frame inventory from an xlsx file.

    Args:
        source: The input file.

    Returns:
        The inventory, with the frames of all sheets.

    Raises:
        RolecastError: If the workbook is malformed or has no frames.
    """
    return _read_inventory(source, is_workbook=True)


def _read_inventory(source: Source, *, is_workbook: bool) -> Inventory:
    inventory: Inventory = {}
    for table in iter_tables(source, ["frame"], _HINT, is_workbook=is_workbook):
        indices = {key: table.find_column(*aliases) for key, aliases in _COLUMN_ALIASES.items()}
        if indices["roles"] is None and indices["words"] is None:
            problem = "has no roles" if table.find_column("sentence") is None else "holds sentences"
            raise source.make_error(None, f"this table {problem}. {_HINT}")
        frame_name = ""
        for row_number, cells in table.iter_rows():
            row = {
                key: "" if index is None else normalize_name(cells[index])
                for key, index in indices.items()
            }
            frame_name = row["frame"] or frame_name  # an empty cell continues the frame above
            with table.locate_errors(row_number):
                if not frame_name:
                    raise MalformedRecordError("the frame's name is missing. Fill it in.")
                _add_row(inventory.setdefault(frame_name, Frame()), row)
    if not inventory:
        raise source.make_error(None, f"it lists no frames. {_HINT}")
    warn_about_similar_names(inventory, "frames")
    return inventory


def _add_row(frame: Frame, row: dict[str, str]) -> None:
    core_type = _CORE_TYPES.get(normalize_column_name(row["core"]).replace(" ", "-"))
    if core_type is None:
        raise MalformedRecordError(
            f"'{row['core']}' is not a core type. Write Core, Peripheral, Extra-Thematic, "
            "Core-Unexpressed, yes or no."
        )
    role_names = _split_list(row["roles"])
    is_role_row = len(role_names) == 1
    for name in role_names:
        frame.roles[name] = RoleType(core_type, row["definition"] if is_role_row else "")
    if not is_role_row and row["definition"]:
        frame.definition = row["definition"]
    for word in _split_list(row["words"]):
        has_pos = "." in word and word.rpartition(".")[2].lower() in PARTS_OF_SPEECH
        lemma, pos = parse_lexical_unit(word if has_pos else f"{word}.")
        if lemma and (lemma, pos or "") not in frame.lexical_units:
            frame.lexical_units.append((lemma, pos or ""))


def _split_list(cell: str) -> list[str]:
    return [item.strip() for item in re.split(r"[,;\n]", cell) if item.strip()]

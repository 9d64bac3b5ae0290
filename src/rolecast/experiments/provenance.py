"""Fingerprints of the code, models and data behind a measurement, to detect stale results."""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from rolecast.utils.files import hash_file

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# These only call the library or produce its weights, so they cannot change its predictions.
_IGNORED = {
    "cli",
    "review_app",
    "server",
    "example",
    "pretraining",
    "component.py",
    "demonstration.py",
}
_MODEL_VARIANTS = ("fast", "multilingual")
_DEPENDENCIES = ("numpy", "spacy", "torch", "transformers")
_FINGERPRINT_LENGTH = 12


def compute_fingerprint(
    module_name: str, *, uses_expansion: bool, model_names: str, inputs: Iterable[Path]
) -> str:
    """Hash the library, its bundled models, one experiment's code and its input files.

    Comments, docstrings, formatting and the modules of other experiments do not affect the hash.

    Args:
        module_name: The qualified name of the experiment's module.
        uses_expansion: Whether to include the `expansion` package.
        model_names: The fast and multilingual models are included only if this string names them.
        inputs: The files and directories that the experiment reads.

    Returns:
        A short hexadecimal hash.
    """
    ignored = _IGNORED | {"experiments"} | (set() if uses_expansion else {"expansion"})
    unused_variants = {variant for variant in _MODEL_VARIANTS if variant not in model_names}

    def is_relevant(file: Path) -> bool:
        parts = file.relative_to(PACKAGE_DIRECTORY).parts
        is_unused_model = parts[0] == "models" and not unused_variants.isdisjoint(parts)
        return parts[0] not in ignored and file.suffix != ".md" and not is_unused_model

    library_files = filter(is_relevant, _list_files(PACKAGE_DIRECTORY))
    experiment_files = sorted(_find_experiment_files(module_name))
    versions = " ".join(map(version, _DEPENDENCIES))
    return extend_fingerprint(versions, [*library_files, *experiment_files, *inputs])


def extend_fingerprint(fingerprint: str, paths: Iterable[Path]) -> str:
    """Combine a fingerprint with the contents of some files.

    Args:
        fingerprint: The fingerprint to extend.
        paths: Files and directories. Those that do not exist are ignored.

    Returns:
        A new fingerprint, or `fingerprint` itself if there are no files.
    """
    hashes = [file.name + _hash_contents(file) for path in paths for file in _list_files(path)]
    if not hashes:
        return fingerprint
    digest = hashlib.sha256(" ".join([fingerprint, *hashes]).encode())
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]


def _list_files(path: Path) -> list[Path]:
    descendants = (
        file
        for file in path.rglob("*")
        if not any(part.startswith((".", "__pycache__")) for part in file.relative_to(path).parts)
    )
    return sorted(file for file in (path, *descendants) if file.is_file())


def _find_experiment_files(module_name: str) -> set[Path]:
    """Return the module's file and the files of this package that it imports, transitively."""
    files: set[Path] = set()
    pending = [module_name]
    while pending:
        package, _, name = pending.pop().rpartition(".")
        path = PACKAGE_DIRECTORY / "experiments" / f"{name}.py"
        if package != __package__ or path in files or not path.is_file():
            continue
        files.add(path)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                pending.append(node.module or "")
                pending += [f"{node.module}.{alias.name}" for alias in node.names]
    return files


def _hash_contents(path: Path) -> str:
    return _hash_syntax_tree(path.read_bytes()) if path.suffix == ".py" else hash_file(path)


@cache
def _hash_syntax_tree(source: bytes) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)

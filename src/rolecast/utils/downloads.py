"""Find corpora and spaCy pipelines by name: installed, cached, or downloaded from conda-forge."""

import importlib.util
import os
import re
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import BaseFileLock, FileLock

from rolecast.errors import RolecastError
from rolecast.utils.cache import ensure_cache_directory, get_cache_path
from rolecast.utils.files import hash_file, reserve_temporary_path, write_directory
from rolecast.utils.logging import logger

NLTK_CORPORA = {
    "framenet:1.5": "framenet_v15",
    "framenet:1.7": "framenet_v17",
    "wordnet": "wordnet",
}
PIPELINE_NAME = re.compile(r"[a-z]{2,3}_[a-z]+_[a-z]+_(sm|md|lg|trf)")
_CHANNEL = "conda-forge"


def download_resource(name: str) -> Path:
    """Find a corpus or a spaCy pipeline, and download it unless it is installed or cached.

    Args:
        name: A key of `NLTK_CORPORA`, or a spaCy pipeline's name.

    Returns:
        Its directory.

    Raises:
        RolecastError: If `name` is unknown, or the download fails.
    """
    if PIPELINE_NAME.fullmatch(name):
        return resolve_pipeline_directory(name)
    if name.lower() not in NLTK_CORPORA:
        raise RolecastError(
            f"name must be {', '.join(NLTK_CORPORA)}, a bundled model such as propbank, or a "
            f"spaCy pipeline such as en_core_web_md, got {name!r}."
        )
    if directory := find_installed_corpus(name.lower()):
        return directory
    corpora = get_cache_path() / "corpora"
    _download_package("nltk_data", [corpora / corpus for corpus in NLTK_CORPORA.values()])
    return corpora / NLTK_CORPORA[name.lower()]


def resolve_pipeline_directory(name: str) -> Path:
    """Find a spaCy pipeline, and download it unless it is installed or cached.

    Args:
        name: The pipeline's name or path.

    Returns:
        The directory to pass to `spacy.load`.

    Raises:
        RolecastError: If `name` is not a pipeline, or the download fails.
    """
    if Path(name).is_dir():
        package = Path(name)
    elif name.isidentifier() and (spec := importlib.util.find_spec(name)) and spec.origin:
        package = Path(spec.origin).parent
    elif PIPELINE_NAME.fullmatch(name):
        package = get_cache_path() / "pipelines" / name
        _download_package(f"spacy-model-{name} 3.8.*", [package])
    else:
        raise RolecastError(
            f"'{name}' is neither a directory nor the name of a spaCy pipeline, such as "
            "en_core_web_md."
        )
    configs = [*package.glob("config.cfg"), *package.glob("*/config.cfg")]
    if not configs:
        raise RolecastError(f"{package} is not a spaCy pipeline: it has no config.cfg.")
    return configs[0].parent.resolve()


def find_installed_corpus(name: str) -> Path | None:
    """Look for a corpus in the cache and on NLTK's search path.

    Args:
        name: A key of `NLTK_CORPORA`.

    Returns:
        Its directory, or None if it needs a download.
    """
    cached = get_cache_path() / "corpora" / NLTK_CORPORA[name]
    if cached.is_dir():
        return cached
    for root in _get_nltk_search_path():
        directory = root / "corpora" / cached.name
        if os.path.isdir(directory):  # noqa: PTH112 (Path.is_dir raises PermissionError)
            return directory
        if os.path.isfile(directory.with_suffix(".zip")):  # noqa: PTH113
            with _create_download_lock("corpora"):
                if not cached.is_dir():
                    _install_directory(directory.parent, cached)
            return cached
    return None


def find_installed_wordnet() -> Path | None:
    """Return WordNet's directory, or None if it needs a download."""
    return find_installed_corpus("wordnet")


def _get_nltk_search_path() -> list[Path]:
    configured = [Path(path) for path in os.environ.get("NLTK_DATA", "").split(os.pathsep) if path]
    parents = ["~", sys.prefix, f"{sys.prefix}/share", f"{sys.prefix}/lib"]
    if sys.platform == "win32":
        parents += [os.environ.get("APPDATA", "C:/"), "C:/", "D:/", "E:/"]
    else:
        parents += ["/usr/share", "/usr/local/share", "/usr/lib", "/usr/local/lib"]
    roots = [*configured, *(Path(parent, "nltk_data") for parent in parents)]
    # Path.expanduser raises an error for a user without a home directory.
    return [Path(os.path.expanduser(root)) for root in roots]  # noqa: PTH111


def _create_download_lock(section: str) -> BaseFileLock:
    return FileLock(ensure_cache_directory(section) / "download.lock")


def _download_package(package: str, destinations: list[Path]) -> None:
    """Install the directories of `package` that are named like `destinations`."""
    if all(path.is_dir() for path in destinations):  # No lock, since the cache may be read-only.
        return
    parent = destinations[0].parent
    with _create_download_lock(parent.name), reserve_temporary_path(parent, "package") as staging:
        if missing := [path for path in destinations if not path.is_dir()]:
            import asyncio  # Slow to import.

            # A notebook's main thread already runs an event loop.
            with ThreadPoolExecutor(1) as executor:
                executor.submit(asyncio.run, _fetch_and_extract(package, staging)).result()
            for destination in missing:
                _install_directory(staging, destination)


async def _fetch_and_extract(package: str, directory: Path) -> None:
    from rattler import Client, Gateway
    from rattler.package_streaming import download_to_path, extract

    try:
        gateway = Gateway(cache_dir=ensure_cache_directory("channel"))
        subdirs = await gateway.query([_CHANNEL], ["noarch"], [package], recursive=False)
        records = [record for subdir in subdirs for record in subdir]
        if not records:
            raise LookupError("it has no such package")
        newest = max(records, key=lambda record: (record.version, record.build_number))
        logger.info("Downloading %s (%d MB), once.", newest.file_name, (newest.size or 0) // 10**6)
        directory.mkdir(0o700)
        archive = directory / Path(newest.file_name).name
        await download_to_path(Client.default_client(), newest.url, archive)
        _verify_sha256(archive, newest.sha256)  # rattler accepts a hash, but does not check it.
        extract(archive, directory / "contents")
        archive.unlink()
    except Exception as error:  # rattler's errors share no narrower base class.
        raise RolecastError(
            f"Could not get {package.split()[0]} from conda-forge: {error}. Check the name and "
            "the network, or install it yourself and pass its directory."
        ) from error


def _verify_sha256(archive: Path, expected: bytes | None) -> None:
    if expected is None:
        raise ValueError(f"the channel index has no SHA-256 for {archive.name}")
    if (actual := hash_file(archive)) != expected.hex():
        raise ValueError(f"the SHA-256 of {archive.name} is {actual}, expected {expected.hex()}")


def _install_directory(root: Path, destination: Path) -> None:
    """Move or unzip the directory named like `destination` from below `root`."""
    name = destination.name
    with write_directory(destination, "download") as staging:
        with reserve_temporary_path(staging, "unzipped") as unzipped:
            if archive := next(root.rglob(f"{name}.zip"), None):
                with zipfile.ZipFile(archive) as zip_file:
                    zip_file.extractall(unzipped)
            matches = [
                path for path in (unzipped if archive else root).rglob(name) if path.is_dir()
            ]
            if not matches:
                raise RolecastError(f"{archive or 'The downloaded package'} does not hold {name}.")
            for entry in min(matches, key=lambda path: len(path.parts)).iterdir():
                entry.rename(staging / entry.name)
        # Archives set their own modes, and NLTK refuses files that other users can write.
        for path in [staging, *staging.rglob("*")]:
            path.chmod(path.stat().st_mode & ~0o022)

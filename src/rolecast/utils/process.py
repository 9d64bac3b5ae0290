"""Process-wide settings: telemetry opt-outs, and tuning for commands and workers."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_TORCH_FREE_PLUGINS = {"rolecast", "spacy", "spacy_legacy"}
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
_OPT_OUT_VARIABLES = (
    "ORT_DISABLE_TELEMETRY",  # ONNX Runtime: a persistent device ID and usage events
    "HF_HUB_DISABLE_TELEMETRY",  # huggingface_hub, hf_xet and transformers: usage data
    "DISABLE_SAFETENSORS_CONVERSION",  # transformers: posts a model's name to a conversion service
)


def disable_telemetry() -> None:
    """Opt out of the dependencies' telemetry, except where the caller has set a variable.

    This runs on `import rolecast`, so it precedes the dependencies' import in every process that
    runs rolecast's code, including remote workers.
    """
    # huggingface_hub reads its variable once, at import.
    hub_constants = sys.modules.get("huggingface_hub.constants")
    if hub_constants and "HF_HUB_DISABLE_TELEMETRY" not in os.environ:
        vars(hub_constants)["HF_HUB_DISABLE_TELEMETRY"] = True
    for variable in _OPT_OUT_VARIABLES:
        os.environ.setdefault(variable, "1")


def configure_process() -> None:
    """Tune a command's or a worker's process. Never call this in a caller's program."""
    gc.set_threshold(100_000)  # Commands create millions of small objects and few cycles.
    sys.meta_path.insert(0, _ThincFinder())


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Limit native libraries to one thread: loaded ones directly, others by the environment."""
    from threadpoolctl import threadpool_limits

    previous = {name: os.environ.get(name) for name in _THREAD_VARIABLES}
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    try:
        with threadpool_limits(1):
            yield
    finally:
        for name, value in previous.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _has_spacy_plugins() -> bool:
    """Return whether a third-party spaCy plugin, which may need PyTorch, is installed."""
    from importlib.metadata import entry_points

    plugins = entry_points()
    return any(
        plugin.module.partition(".")[0] not in _TORCH_FREE_PLUGINS
        for group in ("spacy_factories", "spacy_architectures")
        for plugin in plugins.select(group=group)
    )


class _ThincFinder:
    """Hides PyTorch from Thinc, whose availability check would double the start-up time."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "thinc.compat" or "torch" in sys.modules or _has_spacy_plugins():
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _LoaderWithoutTorch(name, spec.origin)
        return spec


class _LoaderWithoutTorch(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        sys.modules["torch"] = None  # type: ignore[assignment]  # Makes the import fail.
        try:
            super().exec_module(module)
        finally:
            del sys.modules["torch"]

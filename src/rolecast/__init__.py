"""Semantic role labeling from a few annotated sentences and a lot of raw text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rolecast.utils.process import disable_telemetry as _disable_telemetry

if TYPE_CHECKING:
    from rolecast import formats as formats
    from rolecast.assessment import evaluate as evaluate
    from rolecast.cache_management import cache as cache
    from rolecast.cache_management import download as download
    from rolecast.conversion import convert as convert
    from rolecast.conversion import write as write
    from rolecast.corpus.parsing import parse as parse
    from rolecast.data.sentence import Annotation as Annotation
    from rolecast.data.sentence import Negative as Negative
    from rolecast.data.sentence import Referent as Referent
    from rolecast.data.sentence import Role as Role
    from rolecast.data.sentence import Sentence as Sentence
    from rolecast.demonstration import demo as demo
    from rolecast.errors import RolecastError as RolecastError
    from rolecast.expansion.explanation import explain as explain
    from rolecast.expansion.pipeline import expand as expand
    from rolecast.expansion.unseen_predicates import frames as frames
    from rolecast.expansion.validation import check as check
    from rolecast.experiments.registry import experiment as experiment
    from rolecast.formats import read as read
    from rolecast.inference import label as label
    from rolecast.labelers.predictions import LabelledText as LabelledText
    from rolecast.model import Model as Model
    from rolecast.model import load as load
    from rolecast.review_app import review as review
    from rolecast.server import serve as serve
    from rolecast.training.pipeline import train as train

__version__ = "0.3.0.dev0"

_disable_telemetry()

# The module of each public name. It is imported on first use, so that `rolecast --help` loads
# none of Numba, spaCy and PyTorch.
_MODULES = {
    "Annotation": "data.sentence",
    "LabelledText": "labelers.predictions",
    "Model": "model",
    "Negative": "data.sentence",
    "Referent": "data.sentence",
    "Role": "data.sentence",
    "RolecastError": "errors",
    "Sentence": "data.sentence",
    "cache": "cache_management",
    "check": "expansion.validation",
    "convert": "conversion",
    "demo": "demonstration",
    "download": "cache_management",
    "evaluate": "assessment",
    "expand": "expansion.pipeline",
    "experiment": "experiments.registry",
    "explain": "expansion.explanation",
    "frames": "expansion.unseen_predicates",
    "label": "inference",
    "load": "model",
    "parse": "corpus.parsing",
    "read": "formats.reader",
    "review": "review_app",
    "serve": "server",
    "train": "training.pipeline",
    "write": "conversion",
}
__all__ = [*_MODULES, "formats"]


def __getattr__(name: str) -> Any:
    if name == "formats":
        return import_module("rolecast.formats")
    if name not in _MODULES:
        raise AttributeError(f"module 'rolecast' has no attribute {name!r}")
    return getattr(import_module(f"rolecast.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])

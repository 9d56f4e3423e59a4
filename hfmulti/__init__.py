"""From raw bitext and monolingual files to multilingual training batches.

Names load on first use, so importing the package costs nothing and brings in neither torch nor transformers.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hfmulti.errors import HfmultiError

_HOMES = {
    "Vocab": "vocab",
}
_SUBMODULES = ("fairseq", "opennmt", "text")

if TYPE_CHECKING:
    from hfmulti.vocab import Vocab

__all__ = [
    "HfmultiError",
    "Vocab",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]

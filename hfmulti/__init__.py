"""From raw bitext and monolingual files to multilingual training batches.

Names load on first use, so importing the package costs nothing and brings in neither torch nor transformers.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hfmulti.errors import HfmultiError

_HOMES = {
    "Batches": "batching",
    "Corpora": "corpora",
    "LanguagePairCollator": "collation.pairs",
    "Layout": "collation",
    "Masking": "mono",
    "Mix": "mix",
    "MultilingualTrainer": "training.trainer",
    "Noise": "mono",
    "TokenBlocks": "mono",
    "Vocab": "vocab",
    "adopt": "training.record",
    "build": "corpora",
    "grow_embeddings": "training.models",
    "interleave_datasets": "interleave",
    "load": "corpora",
    "load_dataset": "read",
    "new_model": "training.models",
    "token_loss": "training.loss",
    "translate": "training.generation",
}
_SUBMODULES = ("fairseq", "opennmt", "text")

if TYPE_CHECKING:
    from hfmulti.batching import Batches
    from hfmulti.collation import Layout
    from hfmulti.collation.pairs import LanguagePairCollator
    from hfmulti.corpora import Corpora, build, load
    from hfmulti.interleave import interleave_datasets
    from hfmulti.mix import Mix
    from hfmulti.mono import Masking, Noise, TokenBlocks
    from hfmulti.read import load_dataset
    from hfmulti.training.generation import translate
    from hfmulti.training.loss import token_loss
    from hfmulti.training.models import grow_embeddings, new_model
    from hfmulti.training.record import adopt
    from hfmulti.training.trainer import MultilingualTrainer
    from hfmulti.vocab import Vocab

__all__ = [
    "Batches",
    "Corpora",
    "HfmultiError",
    "LanguagePairCollator",
    "Layout",
    "Masking",
    "Mix",
    "MultilingualTrainer",
    "Noise",
    "TokenBlocks",
    "Vocab",
    "adopt",
    "build",
    "grow_embeddings",
    "interleave_datasets",
    "load",
    "load_dataset",
    "new_model",
    "token_loss",
    "translate",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]

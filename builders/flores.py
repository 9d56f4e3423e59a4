"""FLORES-200 (NLLB Team 2022, CC BY-SA 4.0): `dev` is the validation split and `devtest` the test split.

    hfmulti.load_dataset("flores", "eng_Latn-deu_Latn", split="test")

With no pair it gives every language, as one N-way corpus. `data_dir` is a copy on disk, of FLORES or of NTREX.
"""

from collections.abc import Iterator
from typing import Any

from hfmulti.read import CorpusBuilder, parse_pair, unpack

URL = "https://dl.fbaipublicfiles.com/nllb/flores200_dataset.tar.gz"


class Flores(CorpusBuilder):
    @classmethod
    def corpora(
        cls, name: str | None, languages: list[str] | None = None, data_dir: str | None = None, url: str = URL
    ) -> Iterator[dict[str, Any]]:
        languages = languages or (list(parse_pair(name, "FLORES")) if name else None)
        yield {"files": data_dir or unpack(url), "languages": languages, "category": "main"}

"""Corpora of OPUS (https://opus.nlpl.eu), by name, version and pair.

    hfmulti.load_dataset("opus", "en-de", corpus="Europarl", version="v8")

Each corpus has its own licence, given on its page there.
"""

from collections.abc import Iterator
from typing import Any

from hfmulti.read import CorpusBuilder, parse_pair


class Opus(CorpusBuilder):
    @classmethod
    def corpora(
        cls, name: str | None, corpus: str, version: str, base_url: str = "https://object.pouta.csc.fi"
    ) -> Iterator[dict[str, Any]]:
        languages = parse_pair(name, "OPUS")
        pair = "-".join(sorted(languages))  # OPUS keeps each pair once, in alphabetical order
        url = f"{base_url.rstrip('/')}/OPUS-{corpus}/v{str(version).removeprefix('v')}/moses/{pair}.txt.zip"
        yield {"files": url, "languages": list(languages)}

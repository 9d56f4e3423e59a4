import random

import pytest

import hfmulti


@pytest.fixture
def build(tmp_path):
    """A store of `{"train.en-de.en": lines}`, with a word for a token unless told otherwise."""

    def build(files, **options):
        for name, lines in files.items():
            (tmp_path / "raw" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "raw" / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        options = options if "tokenizer" in options else {"model": "word"} | options
        return hfmulti.build(tmp_path / "raw", tmp_path / "store", progress=False, **options)

    return build


@pytest.fixture
def bitext():
    """Two sides of made-up words, whose lengths go together as a translation's do."""

    def bitext(rows, seed=0):
        rng = random.Random(seed)
        lengths = [rng.lognormvariate(2.3, 0.5) for _ in range(rows)]
        return [
            [
                " ".join(f"{stem}{rng.randrange(50)}" for _ in range(1 + int(length * rng.lognormvariate(0, 0.15))))
                for length in lengths
            ]
            for stem in ("word", "Wort")
        ]

    return bitext

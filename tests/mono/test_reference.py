"""Blocks and noise beside what fairseq 0.12.2 recorded."""

import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from hfmulti import HfmultiError, Vocab
from hfmulti.mono import Noise, TokenBlocks

EOS, FIRST_WORD = 2, 4


def cases(shared, name):
    return json.loads((shared / "reference/fairseq" / name).read_text())


def blocks_of(options):
    options = dict(options)
    if "sentences" in options:
        return TokenBlocks.of_sentences(options.pop("sentences"), **options)
    return TokenBlocks.of_lengths(options.pop("sentence_lengths"), **options)


def test_blocks_are_fairseqs_but_for_its_bugs(shared):
    compared = Counter()
    for case in cases(shared, "token_blocks.json"):
        options, expected, bugs = case["options"], case["expected"], case.get("known_bug", [])
        if case["name"] == "error_break_mode":
            with pytest.raises(HfmultiError, match="break_mode"):
                blocks_of(options)
            continue
        blocks = blocks_of(options)
        if "no_blocks_crash" in bugs:
            assert len(blocks) == 0
            continue
        kept = np.flatnonzero(blocks.sizes != 1) if "one_token_block_dropped" in bugs else np.arange(len(blocks))
        assert (len(kept) < len(blocks)) == ("one_token_block_dropped" in bugs)
        assert blocks.slice_indices[kept].tolist() == expected["slice_indices"], case["name"]
        assert (blocks.sizes[kept] % 2**16).tolist() == expected["sizes"]
        for theirs, ours in enumerate(kept.tolist()):
            if "blocks" in expected and len(expected["blocks"][theirs]) < blocks.sizes[ours]:
                # fairseq stops at two empty sentences in a row, and gives fewer tokens than its own size says.
                stream = [token for sentence in options["sentences"] for token in sentence]
                assert blocks[ours].tolist() == stream[slice(*expected["slice_indices"][theirs])]
                compared["cut short"] += 1
                continue
            assert blocks.block_to_dataset_index[ours].tolist() == expected["block_to_dataset_index"][theirs], case[
                "name"
            ]
            if options["include_targets"]:
                source, target, past = (side.tolist() for side in blocks[ours])
                assert (source, target) == (expected["source"][theirs], expected["blocks"][theirs])
                assert past == expected["past_target"][theirs][: len(target) if "past_target_length" in bugs else None]
            elif "blocks" in expected:
                assert blocks[ours].tolist() == expected["blocks"][theirs]
            compared["equal"] += 1
    assert compared == {"equal": 520, "cut short": 7}


def measured(clean, noised, mask):
    """The statistics of the reference for one draw. Its rows have `<s>`, a last `</s>` and a language token."""
    total, words, noised = len(clean) + 3, clean[clean != EOS], np.array(noised)
    own = np.isin(noised, words)
    missing = ~np.isin(words, noised)
    edges = np.flatnonzero(np.diff(missing, prepend=False, append=False))
    descents = (np.diff(noised[own]) < 0).sum()
    return edges[1::2] - edges[::2], {
        "length_ratio": (len(noised) + 3) / total,
        "words_missing": missing.mean(),
        "masks_per_token": (noised == mask).sum() / total,
        "random_per_token": (~own & (noised != mask) & (noised != EOS)).sum() / total,
        "eos_kept": ((noised == EOS).sum() + 1) / ((clean == EOS).sum() + 1),
        "gaps_per_token": len(edges) / 2 / total,
        "descents": descents,
        "reordered": descents > 0,
    }


def test_the_statistics_of_noise_are_fairseqs_at_the_same_masked_share(shared):
    vocabs = {
        length: Vocab.from_list(
            [f"w{n}{'@@' * (length == 2 and n % 2 == 0)}" for n in range(200_000)], ["<s>", "<pad>", "</s>", "<unk>"]
        ).with_languages(["en"])
        for length in (1, 2)
    }
    for case in cases(shared, "denoising.json"):
        options, expected = dict(case["options"]), case["expected"]
        theirs, vocab = expected["statistics"], vocabs[options.pop("word_length")]
        ends = np.cumsum([FIRST_WORD, *(length - 1 for length in options.pop("sentence_lengths"))])
        sentences = [[*range(start, stop), EOS] for start, stop in pairwise(ends)]
        blocks = TokenBlocks.of_sentences(sentences, options.pop("tokens_per_sample") - 2, "complete")
        assert (blocks.sizes + 2).tolist() == expected["block_lengths"]
        noise = Noise(**options | {"mask": theirs["words_missing"]["mean"]})
        texts = [block[:-1] for block in blocks] * (640 // len(blocks) + 1)
        draws = [measured(text, noise.apply(text, vocab, row=n), vocab.mask_id) for n, text in enumerate(texts)]
        ours = {name: np.mean([draw[name] for _, draw in draws]) for name in theirs}
        for name, recorded in theirs.items():
            # fairseq rounds the number of inserted and random tokens up in each row, and may mask the last `</s>`.
            # In this smaller vocabulary, a random token is now and then one of the row's own words, out of order.
            slack = {"eos_kept": 0.3 * len(blocks) / len(sentences), "descents": 0.04, "reordered": 0.04}
            allowed = recorded["std"] / 4 + slack.get(name, 1 / np.mean(blocks.sizes))
            assert ours[name] == pytest.approx(recorded["mean"], abs=allowed), (case["name"], name)
        if histogram := expected["gap_length_histogram"]:
            gaps = np.concatenate([gaps for gaps, _ in draws])
            own = np.bincount(gaps, minlength=200) / len(gaps)
            own[list(map(int, histogram))] -= np.array(list(histogram.values())) / sum(histogram.values())
            assert np.abs(own.cumsum()).max() < 0.04, case["name"]

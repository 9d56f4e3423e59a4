import pytest

import hfmulti


@pytest.mark.parametrize("progress", [True, False])
def test_a_build_names_the_language_that_its_tokenizer_cannot_spell(family, tmp_path, capsys, caplog, progress):
    berber = [f"ⴰⵣⵓⵍ {'ⴼⵍⵍⴰⵡⵏ ' * n}ⵜⴰ" for n in range(3)]
    (raw := tmp_path / "raw").mkdir()
    for code, lines in (("en", ["the", "the the", "the the the"]), ("ber", berber)):
        (raw / f"train.en-ber.{code}").write_text("\n".join(lines), "utf-8")

    def build(name, tokenizer):
        caplog.clear()
        options = {"new_languages": {"ber_Tfng": "deu_Latn"}, "progress": progress, "workers": 1}
        return hfmulti.build(
            raw, tmp_path / name, tokenizer=tokenizer, **options
        ), capsys.readouterr().out + caplog.text

    corpora, said = build("lossy", family("nllb"))
    ids = corpora.vocab.encode(berber).flatten().to_pylist()
    note = f"their text is lost: {ids.count(corpora.vocab.unk_id) / len(ids):.0%} of ber."
    assert note in said
    assert note in repr(hfmulti.load(tmp_path / "lossy"))
    assert "lost" not in build("whole", corpora.vocab.with_characters(berber))[1]

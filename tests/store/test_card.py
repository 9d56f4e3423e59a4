import datasets
from huggingface_hub import DatasetCard

from hfmulti.store.card import BEGIN, END


def card(store):
    return DatasetCard.load(store.folder / "README.md")


def test_the_metadata_is_what_the_hub_and_datasets_expect(write_store, tmp_path):
    store = write_store(rows=1000, license="CC BY 4.0", citation="@misc{x}")
    data = card(store).data.to_dict()
    assert (data["language"], data["language_bcp47"]) == (["no", "pt"], ["pt-BR"])
    assert (data["license"], data["task_categories"]) == ("cc-by-4.0", ["translation"])
    assert data["size_categories"] == ["1K<n<10K"]
    assert "```bibtex\n@misc{x}\n```" in card(store).text
    assert "| no-pt-BR | 1,000 |" in card(store).text
    assert len(datasets.load_dataset(str(store.folder), "no-pt-BR", cache_dir=str(tmp_path))["train"]) == 1000


def test_what_the_user_wrote_survives_a_rebuild(write_store):
    path = write_store(license="mit").folder / "README.md"
    text = path.read_text().replace("---\n", "---\npretty_name: Mine\n", 1).replace("\n- hfmulti", "\n- hfmulti\n- law")
    text = text.replace("  data_files:", "  default: true\n  data_files:")
    path.write_text(text.replace(BEGIN, f"# Title\n{BEGIN}") + "Thanks, all.\n")
    for rows in (2000, 20_000):
        rebuilt = card(write_store(rows=rows, license="apache-2.0"))
    assert (rebuilt.data.pretty_name, rebuilt.data["tags"]) == ("Mine", ["hfmulti", "law"])
    assert (rebuilt.data.license, rebuilt.data.size_categories) == ("apache-2.0", ["10K<n<100K"])
    assert rebuilt.data["configs"][0]["default"] is True
    assert rebuilt.text.count("# Title") == rebuilt.text.count("Thanks, all.") == rebuilt.text.count("## Corpora") == 1


def test_a_card_that_the_user_replaced_gets_its_configs_back(write_store):
    (write_store().folder / "README.md").write_text("All mine.\r\n")
    rebuilt = card(write_store())
    assert rebuilt.text.startswith("All mine.")
    assert rebuilt.data["configs"][0]["config_name"] == "no-pt-BR"


def test_a_licence_or_citation_stays_text(write_store):
    about = {"license": "<b>ask</b> [us](x)", "citation": f"```\n<script>\n{END}"}
    first = card(write_store(**about))
    assert first.data.license == "other"
    assert r"\<b\>ask\</b\> \[us\](x)" in first.text
    assert "````bibtex\n```\n<script>" in first.text
    assert card(write_store(**about)).content == first.content

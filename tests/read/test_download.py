import io
import os
import tarfile

import pytest

from hfmulti.errors import HfmultiError
from hfmulti.read import find, unpack


def test_a_url_is_fetched_again_only_when_it_has_changed(server, texts):
    path, url = server.folder / "train.en-de.tsv", f"{server.url}/train.en-de.tsv"
    path.write_text("a\tx\n")
    os.utime(path, (1e9, 1e9))
    assert texts(url) == texts(url) == [("a", "x")]
    for letter in "bc":  # the second edit falls within a second of a download
        path.write_text(f"{letter}\tx\n")
        assert texts(url) == [(letter, "x")]
    assert server.answers == [200, 304, 200, 200]


def test_urls_pair_up_and_their_secrets_stay_out_of_names(server):
    for code in ("en", "de"):
        (server.folder / f"test.{code}").write_text("a\n")
    private = server.url.replace("//", "//me:secret@")
    (part,) = find([f"{private}/test.{code}?token=secret" for code in ("en", "de")]).parts
    assert (part.split, part.name, part.files[0]) == ("test", "test.de", f"{server.url}/test.de")


def test_a_missing_url_is_an_error_without_its_secrets(server):
    with pytest.raises(HfmultiError, match=r"Could not download .*/train\.de: HTTP Error 404") as error:
        find(f"{server.url}/train.de?token=secret")
    assert "secret" not in str(error.value)


def test_a_cut_download_is_an_error_and_is_not_kept(server, rows):
    (server.folder / "train.de").write_text("eins\nzwei\n")
    server.cut_at = 5
    with pytest.raises(HfmultiError, match="ended after 5 of 10 bytes"):
        find(f"{server.url}/train.de")
    server.cut_at = None
    assert len(rows(f"{server.url}/train.de")) == 2


def test_other_schemes_go_through_fsspec(rows):
    import fsspec

    fsspec.filesystem("memory").pipe("/corpora/train.de", b"eins\n")
    assert [row["text"] for row in rows("memory://corpora/train.de")] == ["eins"]


def test_no_path_in_a_tar_archive_escapes_its_folder(tmp_path):
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../outside"), io.BytesIO())
    with pytest.raises(HfmultiError, match=r"a\.tgz cannot be unpacked"):
        unpack(tmp_path / "a.tgz")

import gzip
import io
import tarfile
import zipfile
from contextlib import suppress

import pytest

from recunc_core.data.reading import options as limits
from recunc_core.data.reading.catalogue import CATALOGUE
from recunc_core.data.reading.files import unpack
from recunc_core.data.reading.options import LIMITS
from recunc_core.errors import RecuncError


def test_the_catalogue_fits_within_the_limits():
    for entry in CATALOGUE.values():
        for things, count in zip(("users", "items", "rows"), entry.size, strict=True):
            assert count < LIMITS[things]


@pytest.mark.parametrize("things", ["users", "items", "rows"])
def test_too_many_are_refused(read, monkeypatch, things):
    content = "user,item\n1,1\n2,2\n3,3\n"
    monkeypatch.setitem(LIMITS, things, 3)
    assert read(content).matrix.nnz == 3
    monkeypatch.setitem(LIMITS, things, 2)
    with pytest.raises(RecuncError, match=f"limit of 2 {things}"):
        read(content)


def test_a_compression_bomb_is_refused_before_it_is_unpacked(read, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_MB", 1)
    content = b"1,2\n" * 500_000
    with pytest.raises(RecuncError, match="times its size"):
        read(gzip.compress(content), "log.csv.gz")
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("small.csv", "1,2\n")
        archive.writestr("log.csv", content)
    with pytest.raises(RecuncError, match="times its size"):
        unpack(tmp_path / "bomb.zip", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_too_large_a_file_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_GB", 1e-8)
    with pytest.raises(RecuncError, match="GB"):
        read("user,item\n1,2\n")


@pytest.mark.parametrize("name", ["../escaped.csv", "a/../../escaped.csv", "{}/escaped.csv"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr(name.format(tmp_path), "1,2\n")
    with tarfile.open(tmp_path / "data.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(name.format(tmp_path)), io.BytesIO())
    for packed in ("data.zip", "data.tar"):
        with suppress(RecuncError):
            unpack(tmp_path / packed, tmp_path / "out")
    assert list((tmp_path / "out").rglob("escaped.csv"))
    assert not (tmp_path / "escaped.csv").exists()


def test_links_in_an_archive_are_not_followed(tmp_path):
    link = tarfile.TarInfo("up")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    with tarfile.open(tmp_path / "data.tar", "w") as archive:
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("up/escaped.csv"), io.BytesIO())
    unpack(tmp_path / "data.tar", tmp_path / "out")
    assert not (tmp_path / "escaped.csv").exists()
    assert (tmp_path / "out" / "up" / "escaped.csv").exists()

import io
import pickle
import shutil
import tarfile
import zipfile

import pytest

from mmgait_hf.data import archives
from mmgait_hf.data.prepare import prepare
from mmgait_hf.errors import MMGaitError


@pytest.fixture
def release(write_tree, sample):
    names = ("rgb_sils", "pose2d")
    return write_tree({f"{who}/NM-01/0/{name}.pkl": sample(name, seed=who) for who in (1, 2, 3) for name in names})


def pack(release, kind):
    return release.parent / shutil.make_archive(str(release), kind, release.parent, release.name)


def digest(source, out):
    return prepare(source, out, train_subjects=1, workers=2).manifest.digest


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_gives_the_same_dataset_as_its_folder(release, tmp_path, kind):
    assert digest(pack(release, kind), tmp_path / "packed") == digest(release, tmp_path / "plain")


def test_a_folder_may_hold_one_archive_a_person(release, tmp_path):
    expected = digest(release, tmp_path / "plain")
    for who, kind in (("1", "zip"), ("2", "gztar")):
        shutil.make_archive(str(release / who), kind, release / who)
    with pytest.raises(MMGaitError, match="of the same walk"):
        digest(release, tmp_path / "packed")
    for who in "12":
        shutil.rmtree(release / who)
    assert digest(release, tmp_path / "packed") == expected


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_a_truncated_archive_is_named(release, tmp_path, kind):
    archive = pack(release, kind)
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 1024 * 512])
    with pytest.raises(MMGaitError, match=f"{archive.name} is damaged or cut short"):
        digest(archive, tmp_path / "out")


def test_a_tar_cut_between_two_members_is_not_taken_for_whole(release, tmp_path):
    archive = pack(release, "tar")
    with tarfile.open(archive) as opened:
        end = opened.getmembers()[-1].offset
    archive.write_bytes(archive.read_bytes()[:end])
    with pytest.raises(MMGaitError, match="cut short"):
        digest(archive, tmp_path / "out")


def test_no_member_escapes(sample, tmp_path):
    content = pickle.dumps(sample("rgb"))
    (tmp_path / "in").mkdir()
    with tarfile.open(tmp_path / "in/a.tgz", "w:gz") as tar, zipfile.ZipFile(tmp_path / "in/b.zip", "w") as zipped:
        for name in ("1/nm/0/rgb.pkl", "../../2/nm/0/rgb.pkl"):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
        link = tarfile.TarInfo("3/nm/0/rgb.pkl")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "in/b.zip")
        tar.addfile(link)
        zipped.writestr("..\\4/nm/0/rgb.pkl", content)
    summary = prepare(tmp_path / "in", tmp_path / "in/out", train_subjects=0)
    assert summary.manifest.people["test"] == 1
    assert "2 archive members that point outside" in str(summary)
    assert "1 links and special files" in str(summary)
    assert not list(tmp_path.rglob("*.pkl"))


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_MEMBERS", "over 3 members"), ("MAX_PICKLE_BYTES", "over the limit")]
)
def test_an_oversized_archive_meets_a_limit(release, tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(archives, limit, 3)
    with pytest.raises(MMGaitError, match=message):
        digest(pack(release, "gztar"), tmp_path / "out")


def test_an_oversized_file_is_skipped_unread(release, tmp_path):
    with (release / "1/NM-01/0/rgb.pkl").open("wb") as sparse:
        sparse.truncate(50 << 30)
    assert "rgb.pkl: takes 51,200 MiB, over the limit" in str(prepare(release, tmp_path / "out", train_subjects=0))

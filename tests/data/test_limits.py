"""Oversized input meets its stated limit, in a process with a real cap on memory and on CPU time."""

import bz2
import gzip
import io
import pickle
import struct
import tarfile
import zipfile
import zlib

import av
import numpy as np
import pytest
from PIL import Image

from faults import capped, needs_linux
from mmgait_hf.data.prepare import prepare
from mmgait_hf.demo.visitors import Visitor
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract_clip
from mmgait_hf.models.omnigait import OmniGaitConfig
from mmgait_hf.retrieval.walk_files import read_walks

pytestmark = needs_linux

MIB = 1 << 20


def outcome(source, megabytes=400):
    """What the user reads after `mmgait prepare`, be it the summary or an error."""
    try:
        return capped(lambda: str(prepare(source, source.with_name("out"), train_subjects=0, workers=1)), megabytes)
    except MMGaitError as error:
        return str(error)


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(len(start) + size)
    return path


def npy_header(shape, dtype="u1"):
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": dtype, "fortran_order": False, "shape": shape}
    )
    return header.getvalue()


def tar_header(name, size=0, **fields):
    member = tarfile.TarInfo(name)
    for field, value in {"size": size, **fields}.items():
        setattr(member, field, value)
    return member.tobuf(tarfile.PAX_FORMAT)


def zip_of(path, members, method=zipfile.ZIP_DEFLATED):
    """``members`` gives each name its compressed bytes and the size that it declares."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, (content, _) in members.items():
            archive.writestr(name, content)
        for member in archive.infolist():
            member.compress_type, member.file_size = method, members[member.filename][1]
    return path


@pytest.mark.parametrize("freed_megabytes", [0, 700])
def test_the_cap_is_real(freed_megabytes):
    # Blocks this small come from the heap, which cannot shrink while the last one lives.
    blocks = [np.empty(MIB // 16, np.uint8) for _ in range(16 * freed_megabytes)]
    del blocks[:-1]
    assert capped(lambda: len(bytearray(300 * MIB)))
    with pytest.raises(MemoryError):
        capped(lambda: len(bytearray(500 * MIB)))


class Declared:
    """Pickles as an array of any shape, whatever its data."""

    def __init__(self, shape, dtype, data):
        self.state = 1, shape, np.dtype(dtype), False, data

    def __reduce__(self):
        return *np.empty(0).__reduce__()[:2], self.state


@pytest.mark.parametrize(
    ("stream", "make", "message"),
    [
        ("rgb", lambda: Declared((10**9, 3, 64, 64), "u1", b"abc"), "is damaged"),
        ("rgb", lambda: Declared((10**10, 0), object, []), "an empty array"),
        ("rgb", lambda: b"\x80\x04\x8e" + struct.pack("<Q", 1 << 40) + b"abc", "is damaged"),
        ("rgb", lambda: b"\x80\x04]r" + struct.pack("<I", 2**32 - 1) + b"0N0N0N.", "is damaged"),
        ("rgb", lambda: [np.ones((3, 64, 64), np.uint8)] * 20_000 + [np.ones((3, 64, 64))], "limit of 64 MiB"),
        ("rgb", lambda: np.tile(np.eye(64, dtype=np.uint8), (5462, 1, 1)), "limit of 64 MiB"),
        ("radar4d", lambda: np.ones((5_000_000, 1, 3), np.uint8), "limit of 100,000"),
    ],
)
def test_pickles(write_tree, stream, make, message):
    assert message in outcome(write_tree({f"1/nm/0/{stream}.pkl": make()}))


def picture_claiming(side, kind):
    Image.new("L", (8, 8)).save(file := io.BytesIO(), kind)
    content = bytearray(file.getvalue())
    if kind == "PNG":
        struct.pack_into(">II", content, 16, side, side)
        struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    elif kind == "JPEG":
        struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, side, side)
    else:
        struct.pack_into({"BMP": "<II", "GIF": "<HH"}[kind], content, {"BMP": 18, "GIF": 6}[kind], side, side)
    return bytes(content)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "GIF"])
def test_images(write_tree, kind):
    tree = write_tree({f"1/nm/0/{side}.{kind}": picture_claiming(side, kind) for side in (4097, 12_000, 65_000)})
    assert outcome(tree).count("over the limit of 16,777,216 pixels") == 3


def test_a_zip_whose_members_unpack_to_too_much(tmp_path):
    members = {f"{who}/nm/0/rgb.pkl": (b"x", 200 * MIB) for who in range(100)}
    assert "unpacks to over 1000 times its size" in outcome(zip_of(tmp_path / "a.zip", members))


def test_a_zip_member_that_lies_about_its_size(tmp_path):
    packer = bz2.BZ2Compressor()
    content = b"".join(packer.compress(bytes(MIB)) for _ in range(150)) + packer.flush()
    archive = zip_of(tmp_path / "a.zip", {"1/nm/0/rgb.pkl": (content, 1000)}, zipfile.ZIP_BZIP2)
    assert "damaged in its archive (Bad CRC" in outcome(archive, megabytes=130)


@pytest.mark.parametrize(
    ("count", "index_bytes", "message"),
    [(5_000_001, 900 * MIB, "over 5,000,000 members"), (1, 2000 * MIB, "an index of over 1,024 MiB")],
)
def test_a_zip_of_very_many_members(tmp_path, count, index_bytes, message):
    with sparse(tmp_path / "a.zip", index_bytes).open("ab") as file:
        file.write(struct.pack("<4sQ2H2L4Q", b"PK\6\6", 44, 45, 45, 0, 0, count, count, index_bytes, 0))
        file.write(struct.pack("<4sLQL", b"PK\6\7", 0, index_bytes, 1))
        file.write(struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 2**16 - 1, 2**16 - 1, 2**32 - 1, 0, 0))
    assert message in outcome(tmp_path / "a.zip")


HOLES = {"GNU.sparse.map": "0,0", "GNU.sparse.size": str(100 * MIB)}


@pytest.mark.parametrize(
    ("pieces", "message"),
    [
        ([(tar_header("a") * 10_000, 20)], "members, the limit for its size"),
        ([(tar_header("notes.txt", 1 << 40), 1)], "unpacks to over 1000 times"),
        ([(tar_header("1/nm/0/rgb.pkl", 257 * MIB), 1), (bytes(MIB), 257)], "over the limit of 256 MiB"),
        ([(tar_header("a") + tar_header("b", 200 * MIB, type=tarfile.XHDTYPE), 1)], "oversized header"),
        ([(tar_header("a" * 500_000), 500)], "over 4,096 characters"),
        ([(tar_header("1/nm/0/rgb.pkl", pax_headers=HOLES), 1000)], "unpacks to over 1000 times"),
        (
            [
                (tar_header("a.pkl", MIB) + bytes(MIB), 1),
                (tar_header("1/nm/0/rgb.pkl", type=tarfile.LNKTYPE, linkname="a.pkl") * 1000, 1),
            ],
            "unpacks to over 1000 times",
        ),
    ],
    ids=["members", "one unused file", "one file", "header", "names", "holes", "hard links"],
)
def test_tars(tmp_path, pieces, message):
    archive = tmp_path / "a.tgz"
    archive.write_bytes(b"".join(gzip.compress(piece) * times for piece, times in [*pieces, (bytes(1024), 1)]))
    assert message in outcome(archive)


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("rgb.pkl", lambda path: sparse(path, 50 << 30), "limit of 256 MiB"),
        ("rgb.pkl", lambda path: path.write_bytes(pickle.dumps([np.ones((3, 64, 64), "u1")] * 9999)), "of 64 MiB"),
        ("rgb.npy", lambda path: sparse(path, 12288 * 10**6, npy_header((10**6, 3, 64, 64))), "limit of 256 MiB"),
        ("rgb.npy", lambda path: sparse(path, 12288 * 10**4, npy_header((10**4, 3, 64, 64))), "limit of 64 MiB"),
        ("rgb.npy", lambda path: sparse(path, 9, npy_header((10**9, 3, 64, 64))), "is damaged"),
        ("rgb.npy", lambda path: sparse(path, 0, npy_header((10**10, 0, 3))), "limit of 1,000,000 frames"),
        ("rgb.npz", lambda path: zip_of(path, {"a.npy": (b"x", 50 << 30)}), "limit of 256 MiB"),
        ("rgb.npz", lambda path: zip_of(path, {"a.npy": (npy_header((10**12,)), 128)}, 0), "is damaged"),
        ("rgb.npz", lambda path: zip_of(path, {"a.npy": (b"x", 9)}, zipfile.ZIP_BZIP2), "NumPy does not write"),
    ],
)
def test_files_given_to_enroll(tmp_path, name, make, message):
    make(tmp_path / name)
    with pytest.raises(MMGaitError, match=f"{name}.*{message}"):
        capped(lambda: read_walks(tmp_path / name, OmniGaitConfig()))


PLY = b"ply\nformat binary_little_endian 1.0\nelement vertex 99999999999\nproperty float x\nend_header\n"


@pytest.mark.parametrize(
    ("sensor", "name", "size", "start", "message"),
    [
        ("lidar", "a.bin", 50 << 30, b"", "limit of 256 MiB"),
        ("lidar", "a.ply", 0, PLY, "a.ply"),
        ("lidar", "a.npy", 3 * 10**9, npy_header((10, 10**8, 3)), "frames of 16,777,216 numbers"),
        ("radar", "a.csv", 50 << 30, b"frame,x,y,z\n", "limit of 1,024 MiB"),
        ("radar", "a.csv", 900 * MIB, b"frame,x,y,z\n", "limit of 1,048,576 characters"),
        ("pose2d", "a.json", 50 << 30, b"[", "limit of 256 MiB"),
        ("pose2d", "a.npy", 51 * 10**6, npy_header((10, 10**5, 17, 3)), "at most 200 people"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_raw_recordings(tmp_path, sensor, name, size, start, message):
    with pytest.raises(MMGaitError, match=message):
        capped(lambda: extract_clip(sparse(tmp_path / name, size, start), sensor))


def video(path, width, height, frames, rate=10):
    """One grey picture, shown again and again."""
    with av.open(str(path), "w") as file:
        stream = file.add_stream("mjpeg", rate, width=width, height=height, pix_fmt="yuvj420p")
        picture = av.VideoFrame(width, height, "yuvj420p")
        for plane in picture.planes:
            plane.update(b"\x80" * plane.buffer_size)
        [packet] = stream.encode(picture)
        for index in range(frames):
            copy = av.Packet(bytes(packet))
            copy.stream, copy.time_base, copy.pts, copy.dts = stream, packet.time_base, index, index
            file.mux(copy)
    return path


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: video(path, 8000, 8000, 2), "limit of 9 megapixels"),
        (lambda path: video(path, 3100, 3000, 2), "limit of 9 megapixels"),
        (lambda path: video(path, 32, 32, 6000, rate=1000), "limit of 20 seconds"),
        (lambda path: video(path, 32, 32, 3000), "limit of 20 seconds"),
        (lambda path: sparse(path, 50 << 30), "limit of 50 MB"),
        (lambda path: video(path, 3840, 2160, 41), "41 blank frames"),
    ],
    ids=["huge frames", "large frames", "very fast", "long", "heavy", "4K is read within the cap"],
)
def test_uploads_to_the_demo(tmp_path, make, message):
    make(upload := tmp_path / "clip.mov")
    with pytest.raises(MMGaitError, match=message):
        capped(lambda: Visitor(None, None).receive(upload, "Colour", has_consent=True))
    assert not upload.exists()


def test_a_video_beyond_8k(tmp_path):
    clip = video(tmp_path / "clip.mov", 8000, 5000, 2)
    with pytest.raises(MMGaitError, match="limit of 34 megapixels"):
        capped(lambda: extract_clip(clip))

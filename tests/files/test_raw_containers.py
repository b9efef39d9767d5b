"""Each maker's way of storing tags and pixels, in files that are built here byte by byte."""

import io
import struct
from datetime import datetime

import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational
from raw_files import read_light

from freemef_core import sample_paths
from freemef_core.files.exif import capture_time, exposure_stops, text
from freemef_core.files.header import read_header
from freemef_core.files.raw.containers import read_tags
from freemef_core.files.raw.header import is_raw
from freemef_core.files.tags import Tags, packed

TIME = datetime(2019, 3, 4, 5, 6, 7)
MAIN = {Base.Make: (2, "Maker"), Base.Copyright: (2, "Someone")}
TIMES = {Base.ExposureTime: (5, IFDRational(1, 128)), Base.DateTimeOriginal: (2, f"{TIME:%Y:%m:%d %H:%M:%S}")}
EXIF = {**TIMES, Base.FNumber: (5, 4), Base.ISOSpeedRatings: (3, 400), Base.LensModel: (2, "50mm")}
DECOY = b"Exif\0\0II*\0\x08\0\0\0CMT1CMT2"


def tiff(main, exif=None, magic=b"II*\0", data=b""):
    """`data` starts at byte 8."""
    start = 8 + len(data)
    body = packed(exif, start, IFD.Exif) if exif else b""
    main = {**main, IFD.Exif: (4, start)} if exif else main
    return magic + struct.pack("<I", start + len(body)) + data + body + packed(main, start + len(body))


def box(kind, contents):
    return struct.pack(">I", 8 + len(contents)) + kind + contents


def jpeg():
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "JPEG", exif=b"Exif\0\0" + tiff(MAIN, EXIF))
    return file.getvalue()


def cr3():
    gps = b"II*\0\x08\0\0\0" + packed({GPS.GPSLatitudeRef: (2, "S")}, 8, IFD.GPSInfo)
    boxes = box(b"CNCV", DECOY) + box(b"CMT1", tiff(MAIN)) + box(b"CMT2", tiff(EXIF)) + box(b"CMT4", gps)
    canon = box(b"uuid", bytes.fromhex("85c0b687820f11e08111f4ce462b6a48") + boxes)
    return box(b"ftyp", b"crx \0\0\0\1crx isom") + box(b"moov", box(b"free", DECOY) + canon)


def crw():
    def heap(records):
        data, table = b"", struct.pack("<H", len(records))
        for kind, record in records.items():
            table += struct.pack("<HII", kind, len(record), len(data))
            data += record
        return data + table + struct.pack("<I", len(data))

    shot = struct.pack("<7h", 14, 0, 7 * 32, 0, 4 * 32, 7 * 32, -43)
    time = struct.pack("<I8x", int((TIME - datetime(1970, 1, 1)).total_seconds()))
    inner = heap({0x2807: heap({0x080A: b"Maker\0One\0"}), 0x300B: heap({0x102A: shot}), 0x180E: time})
    return b"II\x1a\0\0\0HEAPCCDR" + bytes(12) + heap({0x2005: DECOY, 0x300A: inner})


FILES = {
    "cr3": cr3(),
    "crw": crw(),
    "raf": b"FUJIFILMCCD-RAW ".ljust(84) + struct.pack(">II", 200, len(jpeg())) + DECOY.ljust(108) + jpeg(),
    "mrw": b"\0MRM\0\0\1\0\0PRD\0\0\0\2..\0TTW" + struct.pack(">I", len(tiff(MAIN, EXIF))) + tiff(MAIN, EXIF),
    "rw2": tiff({0x2E: (7, jpeg())}, TIMES, b"IIU\0"),
    "rw2 with no preview": tiff({**MAIN, 0x17: (3, 400)}, {**TIMES, Base.FNumber: (5, 4)}, b"IIU\0"),
    "orf": tiff(MAIN, EXIF, b"IIRO"),
}


@pytest.mark.parametrize("kind", FILES)
def test_time_and_exposure_are_found(kind):
    metadata = read_tags(io.BytesIO(FILES[kind])).metadata(b"")
    assert (text(metadata, Base.Make), capture_time(metadata), exposure_stops(metadata)) == ("Maker", TIME, -9)


def test_a_cr3_keeps_its_lens_copyright_and_place():
    metadata = read_tags(io.BytesIO(FILES["cr3"])).metadata(b"")
    assert (text(metadata, Base.LensModel), text(metadata, Base.Copyright)) == ("50mm", "Someone")
    assert metadata.gps[GPS.GPSLatitudeRef][1] == b"S"


@pytest.mark.parametrize("kind", FILES)
def test_damaged_tags_count_as_missing(kind):
    for length in range(0, len(FILES[kind]), 7):
        assert capture_time(read_tags(io.BytesIO(FILES[kind][:length])).metadata(b"")) in (None, TIME)


def picture_tags(width, height, bits, samples, photometric):
    values = {Base.BitsPerSample: (bits,) * samples, Base.SamplesPerPixel: samples, Base.Compression: 1}
    values |= {Base.ImageWidth: width, Base.ImageLength: height, Base.PhotometricInterpretation: photometric}
    return {tag: (3, value) for tag, value in values.items()}


@pytest.mark.parametrize(("data", "expected"), [(b"IIIICwaR", True), (b"IIIIIIII", False), (b"MMMMMMMM", False)])
def test_a_phase_one_file_is_not_taken_for_its_preview_nor_grey_pixels_for_one(tmp_path, data, expected):
    (path := tmp_path / "a.iiq").write_bytes(tiff({**MAIN, **picture_tags(48, 36, 8, 3, 2)}, data=data * 648))
    with path.open("rb") as file:
        assert is_raw(file, path, Tags(file)) == expected


def flat_lossless_jpeg(side, levels):
    """4:2:2, with one Huffman table in which a difference of n bits has the 5-bit code n."""

    def segment(marker, contents):
        return struct.pack(">HH", marker, len(contents) + 2) + contents

    def coded(difference):
        size = abs(difference).bit_length()
        return f"{size:05b}" + (f"{difference + (difference < 0) * (2**size - 1):0{size}b}" if size else "")

    luma, blue, red = (level - 2**15 for level in levels)
    bits = "".join(map(coded, [luma, 0, blue, red] + [0] * (2 * side * side - 4)))
    scan = int(bits + "0" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8), "big").replace(b"\xff", b"\xff\0")
    frame = segment(0xFFC3, struct.pack(">BHH10B", 16, side, side, 3, 1, 0x21, 0, 2, 0x11, 0, 3, 0x11, 0))
    table = segment(0xFFC4, bytes([0, 0, 0, 0, 0, 17, *[0] * 11, *range(17)]))
    return b"\xff\xd8" + frame + table + segment(0xFFDA, bytes([3, 1, 0, 2, 0, 3, 0, 1, 0, 0])) + scan + b"\xff\xd9"


def test_sonys_smaller_sizes_are_balanced_already_and_stay_bright_and_grey(tmp_path):
    tile = flat_lossless_jpeg(64, (5120, 16384, 16384))
    tile += bytes(len(tile) % 2 + 16)
    raw = picture_tags(128, 64, 15, 3, 6) | {
        Base.Compression: (3, 6),
        Base.TileWidth: (4, 64),
        Base.TileLength: (4, 64),
        Base.TileOffsets: (4, (8, 8)),
        Base.TileByteCounts: (4, (len(tile),) * 2),
        Base.YCbCrSubSampling: (3, (2, 1)),
        0x7000: (3, 4),
        0x7313: (8, (2400, 1024, 1024, 1700)),
    }
    main = {Base.NewSubfileType: (4, 1), Base.Make: (2, "SONY"), Base.Model: (2, "ILCE-7M4")}
    data = tile + packed(raw, 8 + len(tile))
    (path := tmp_path / "a.arw").write_bytes(tiff({**main, Base.SubIFDs: (4, 8 + len(tile))}, data=data))
    assert read_light(path)[32, 32] == pytest.approx([0.25] * 3, rel=0.1)


def test_the_samples_exposures_are_rationals():
    for path in sample_paths():
        exif = read_header(path).metadata.exif
        assert exif[Base.ExposureTime][0] == exif[Base.FNumber][0] == 5

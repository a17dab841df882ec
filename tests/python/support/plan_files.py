"""Reads and writes plan files by the description in docs/formats.md alone."""

import ctypes
import ctypes.util
import json
from dataclasses import dataclass

PIECE = 256 << 10


class Hash(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


xxh3 = ctypes.CDLL(ctypes.util.find_library("xxhash")).XXH3_128bits_withSeed
xxh3.argtypes = (ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64)
xxh3.restype = Hash


def checksum(data):
    pieces = [bytes(data[start : start + PIECE]) for start in range(0, len(data), PIECE)]
    hashes = [xxh3(piece, len(piece), index) for index, piece in enumerate(pieces)]
    high, low = sum(each.high for each in hashes), sum(each.low for each in hashes)
    return f"{high % 2**64:016x}{low % 2**64:016x}"


@dataclass
class PlanFile:
    choices: dict
    packings: dict
    data: bytearray

    @classmethod
    def read(cls, path):
        sections = []
        with path.open("rb") as stream:
            assert stream.readline() == b"heft plan 1\n"
            for name in ("choices", "packings"):
                found, version, size, expected = stream.readline().decode().split()
                text = stream.read(int(size))
                assert (found, version, checksum(text)) == (name, "1", expected)
                sections.append(json.loads(text))
            stream.read(-stream.tell() % 64)
            return cls(*sections, bytearray(stream.read()))

    def write(self, path, choices_version=1, packings_version=1):
        front = b"heft plan 1\n"
        for name, version in (("choices", choices_version), ("packings", packings_version)):
            text = json.dumps(getattr(self, name)).encode()
            front += f"{name} {version} {len(text)} {checksum(text)}\n".encode() + text
        path.write_bytes(front + b" " * (-len(front) % 64) + self.data)

    def blank_weights(self):
        """With checksums to match, so that a run which uses them gives itself away."""
        self.data = bytearray(len(self.data))
        for item in self.packings["items"]:
            item["checksum"] = checksum(bytes(item["bytes"]))

"""fairseq's file format, read and written with `struct` alone, and made-up data in it."""

import random
import struct
from pathlib import Path

BOS, PAD, EOS, UNK = range(4)
WORDS = [f"w{number}" for number in range(300)]
FORMATS = {1: "B", 4: "i", 5: "q", 8: "H", 9: "I"}


def write(prefix, rows, code=8):
    width, sizes = struct.calcsize(FORMATS[code]), [len(row) for row in rows]
    places = [width * sum(sizes[:number]) for number in range(len(rows))]
    header = b"MMIDIDX\0\0" + struct.pack("<QBQ", 1, code, len(rows))
    Path(f"{prefix}.idx").write_bytes(header + struct.pack(f"<{len(rows)}i{len(rows)}q", *sizes, *places))
    Path(f"{prefix}.bin").write_bytes(struct.pack(f"<{sum(sizes)}{FORMATS[code]}", *(n for row in rows for n in row)))


def read(prefix):
    index, data = Path(f"{prefix}.idx").read_bytes(), Path(f"{prefix}.bin").read_bytes()
    assert index[:17] == b"MMIDIDX\0\0" + struct.pack("<Q", 1)
    code, rows = struct.unpack_from("<BQ", index, 17)
    numbers = struct.unpack(f"<{rows}i{rows}q", index[26:])
    return [list(struct.unpack_from(f"<{numbers[n]}{FORMATS[code]}", data, numbers[rows + n])) for n in range(rows)]


def dictionary(path):
    lines = Path(path).read_bytes().decode().split("\n")[:-1]
    return ["<s>", "<pad>", "</s>", "<unk>", *(line.rsplit(" ", 1)[0] for line in lines)]


class Corpus:
    """`rows[folder, subset, pair, language]` are the ids without `</s>`. A row's first id tells it from all others."""

    def __init__(self, root):
        self.root, self.rows, self.links = root, {}, {}
        self._random, self._marks = random.Random(1), iter(range(4, 4 + len(WORDS)))

    def add(self, folder, subset, pair, count, aligned=False):
        marks = [next(self._marks) for _ in range(count)]
        for code in pair.split("-"):
            rows = self.rows[folder, subset, pair, code] = [[mark, *self._words()] for mark in marks]
            write(self._folder(folder, code) / f"{subset}.{pair}.{code}", [[*row, EOS] for row in rows])
        if aligned:
            sides = zip(*(self.rows[folder, subset, pair, code] for code in pair.split("-")), strict=True)
            links = self.links[folder, subset, pair] = [[0, 0, len(a) - 1, 1, 1, len(b) - 1] for a, b in sides]
            write(self.root / folder / f"{subset}.align.{pair}", links, code=9)

    def add_documents(self, folder, name, sizes):
        self.documents = [[self._words() for _ in range(size)] for size in sizes]
        rows = [[*row, EOS] for document in self.documents for row in [*document, []]]
        write(self._folder(folder, name.rpartition(".")[2]) / name, rows[:-1])

    def marks(self, folder, subset, pair):
        return [row[0] for row in self.rows[folder, subset, pair, pair.split("-")[0]]]

    def _words(self):
        return [self._random.randrange(4, 4 + len(WORDS)) for _ in range(self._random.randint(2, 12))]

    def _folder(self, name, code):
        (folder := self.root / name).mkdir(exist_ok=True)
        (folder / f"dict.{code}.txt").write_text("".join(f"{word} 1\n" for word in WORDS))
        return folder


def rows_of(batches, name="src_tokens"):
    """Of batches in fairseq's shape, without their padding."""
    tensors = ((batch | batch["net_input"])[name] for batch in batches)
    return [[token for token in row if token != PAD] for tensor in tensors for row in tensor.tolist()]


def marks_of(batches):
    """Of rows without tags."""
    return [row[0] for row in rows_of(batches)]


def as_lists(batches):
    flat = ((batch | batch["net_input"] | {"net_input": None}).items() for batch in batches)
    return [{name: value.tolist() if hasattr(value, "tolist") else value for name, value in each} for each in flat]

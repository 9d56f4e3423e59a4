"""Small seeded changes to bytes, and to parsed JSON or YAML."""

import copy
import re

PIECES = [
    *(bytes([byte]) for byte in b"\n\r\t \"',;:-#<>&[]{}\\019\x00\x7f\x80\xff"),
    *(text.encode() for text in ("\r\n", "\n\n", "\ufeff", "\x85", "\u2028", "\xa0", "é", "猫", "٣", "null", "</s>")),
    *(b"-1", b"1e999", b"4294967296", b"9" * 25, b"\\ud800", b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"[" * 1200),
]
VALUES = [None, True, False, 0, 1, -1, 3, 70_000, 2**31, 2**63, 10**30, 0.5, float("inf"), float("nan")]
VALUES += ["", " ", "en", "en-de", "x", "{", "\0", [], [1], ["en"], [[]], [None], {}, {"en": 1}, {"x": {}}]


def mutated(rng, content):
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at = rng.randrange(len(content) + 1)
        if (edges := [m.start() for m in re.finditer(rb"\b", content)]) and rng.random() < 0.5:
            at = rng.choice(edges)
        end, piece, lines = at + rng.choice([1, 1, 2, 8]), rng.choice(PIECES), content.splitlines(keepends=True)
        line = rng.randrange(len(lines) + 1)
        content = rng.choice(
            [
                content[:at] + piece + content[at:],
                content[:at] + piece + content[at + len(piece) :],
                content[:at] + piece + content[end:],
                content[:at] + content[end:],
                content[:at],
                flipped(rng, content),
                b"".join(lines[:line] + lines[line + 1 :]),
                b"".join(lines[: line + 1] + lines[line:]),
            ]
        )
    return content


def flipped(rng, content):
    """One bit changed, and so the size kept."""
    changed = bytearray(content)
    if changed:
        changed[rng.randrange(len(changed))] ^= 1 << rng.randrange(8)
    return bytes(changed)


def reshaped(rng, tree):
    """One value, at any depth, removed or replaced."""
    tree = copy.deepcopy(tree)
    parent, key = rng.choice(list(_places(tree)))
    if rng.random() < 0.15:
        del parent[key]
    elif isinstance(parent[key], int) and rng.random() < 0.4:
        parent[key] += rng.choice([-1, 1, 1000])
    else:
        parent[key] = copy.deepcopy(rng.choice(VALUES))
    return tree


def _places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from _places(tree[key])

"""Feeds damaged files to their readers: python -m benchmarks.fuzz

A case passes if it is read, or refused with an `InputError`, within 10 s and 1 GB. A bundle that is
read must also screen a field. Parts of a bundle get their checksums mended after the damage, as a
faulty tool would write them. Arguments: seconds for each kind, and the kinds to try.
"""

import json
import os
import resource
import signal
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from edge_app import Screener
from edge_app.capture.synthetic import synthetic_field
from edge_app.errors import InputError
from edge_app.inference.bundle import MANIFEST
from edge_app.reports.review_file import dump_reviews, parse_reviews
from edge_app.settings import changed_settings, load_settings
from edge_app.stick.signature import verify
from model_export.datasets import load
from tests.clinic import review_of
from tests.updates import TRUSTED, contents, plain_zip, update

TOKENS = [bytes([byte]) for byte in b"\0\xff\r\n,;\"'=-9"] + [b"\xff\xfe", b"9" * 5000, b"\xff" * 4]
VALUES = [None, -1, 0, 0.5, 1e-300, 10**30, 1e308, "", "../x.npz", "scores", [], [[]], {}, True]
SLIDE = SimpleNamespace(uuid="1f0e8400-e29b-41d4-a716-446655440000", result_sha256="ab" * 32)
REVIEWS = dump_reviews([review_of(SLIDE, "HSIL", note="é, =1", cells={-1: "SCC", 7: "NILM"})] * 2)
SETTINGS = changed_settings(Path("/nowhere"), {"trusted_keys": TRUSTED, "code_pattern": "[0-9]+"})
LABELS = "path,label,group,x,y,um_per_px\n" + "é.png,LSIL,A,1.5,2,0.25\n" * 3
PARTS, SIGNED, FIELD = contents(), update(), synthetic_field(abnormal_share=0.2)


def damaged(data: bytes, random: Random, keep_length: bool = False) -> bytes:
    """Most damage goes near the ends, where the headers and tables are."""
    changed = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 8])):
        depth = random.randrange(min(len(changed), random.choice([300, 5000, 10**9])) or 1)
        place = random.choice([depth, len(changed) - depth])
        token = random.choice([*TOKENS, b"", *(random.randbytes(1) for _ in range(9))])
        changed[place : place + (len(token) if keep_length else random.choice([0, 1, 30]))] = token
    return bytes(changed)


def rewired(node: Any, random: Random) -> Any:
    """One value anywhere in a JSON tree, replaced or dropped."""
    if not (isinstance(node, dict | list) and node) or random.random() < 0.05:
        return random.choice(VALUES)
    keys = [k for k in node if k not in ("training", "figures")] if isinstance(node, dict) else []
    key, node = random.choice(keys or range(len(node))), node.copy()
    node[key] = rewired(node[key], random)
    if random.random() < 0.05:
        del node[key]
    return node


def screen_with(archive: bytes, folder: Path) -> None:
    (folder / "bundle.zip").write_bytes(archive)
    Screener.load(folder / "bundle.zip").analyse(FIELD, 0.5)


def try_review(random: Random, _folder: Path) -> None:
    encoded = REVIEWS.decode("utf-8-sig").encode(random.choice(["utf-8-sig", "utf-16", "cp1252"]))
    found = parse_reviews(damaged(encoded, random), Path("review.csv"))
    assert parse_reviews(dump_reviews(found), Path("again.csv")) == found


def try_settings(random: Random, folder: Path) -> None:
    (folder / "settings.toml").write_bytes(damaged(SETTINGS, random))
    load_settings(folder)


def try_labels(random: Random, folder: Path) -> None:
    (folder / "é.png").touch()
    encoded = LABELS.encode(random.choice(["utf-8-sig", "utf-16", "cp1252"]))
    (folder / "labels.csv").write_bytes(damaged(encoded, random))
    load(folder)


def try_signature(random: Random, _folder: Path) -> None:
    changed = damaged(SIGNED, random, keep_length=True)
    verify(changed, TRUSTED)
    assert changed == SIGNED, "a changed update was taken for genuine"


def try_zip(random: Random, folder: Path) -> None:
    screen_with(damaged(SIGNED, random, keep_length=random.random() < 0.8), folder)


def try_manifest(random: Random, folder: Path) -> None:
    text = json.dumps(rewired(json.loads(PARTS[MANIFEST]), random))
    screen_with(plain_zip(PARTS | {MANIFEST: text}), folder)


def try_part(suffix: str, random: Random, folder: Path) -> None:
    name = random.choice([name for name in PARTS if name.endswith(suffix)])
    screen_with(plain_zip(contents(**{name: damaged(PARTS[name], random, True)})), folder)


KINDS: dict[str, Callable[[Random, Path], None]] = {
    "review": try_review,
    "settings": try_settings,
    "labels": try_labels,
    "signature": try_signature,
    "zip": try_zip,
    "manifest": try_manifest,
    "arrays": partial(try_part, ".npz"),
    "networks": partial(try_part, ".tflite"),
}


def verdict(kind: str, seed: int, folder: Path) -> str:
    try:
        KINDS[kind](Random(seed), folder)
    except InputError:
        return "refused"
    except Exception as error:  # noqa: BLE001  # finding these is the point
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"FAULT {type(error).__name__} in {Path(place.filename).name}:{place.lineno}"
    return "read"


def verdict_apart(kind: str, seed: int, folder: Path) -> str:
    """In a process of its own, which the native code may bring down."""
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
        signal.alarm(10)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        (folder / "verdict").write_text(verdict(kind, seed, folder))
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return f"FAULT {signal.Signals(-status).name}" if status else (folder / "verdict").read_text()


def main(seconds: str = "30", *kinds: str) -> None:
    faulty = False
    for kind in kinds or KINDS:
        judge = verdict if kind in ("review", "settings", "labels", "signature") else verdict_apart
        found, first, end = Counter[str](), {}, time.monotonic() + float(seconds)
        with TemporaryDirectory() as scratch:
            while time.monotonic() < end:
                seed = found.total()
                found[outcome := judge(kind, seed, Path(scratch))] += 1
                first.setdefault(outcome, seed)
        print(f"{kind}: {found.total()} cases", flush=True)
        for outcome, count in found.most_common():
            print(f"  {count:7} {outcome} (first with seed {first[outcome]})")
            faulty |= outcome.startswith("FAULT")
    sys.exit(faulty)


if __name__ == "__main__":
    main(*sys.argv[1:])

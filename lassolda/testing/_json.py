"""JSON documents with a format and a version, read strictly and written whole."""

import hashlib
import json
import os
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

VERSION = 2


def checksum(document: dict[str, Any]) -> str:
    """Of the values, so that the file's layout and line endings may change."""
    values = {key: value for key, value in document.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def write(target: Path, document: dict[str, Any]) -> Path:
    """Write the whole file or nothing, and never over one with other content."""
    content = json.dumps(document, allow_nan=False).encode() + b"\n"
    target.parent.mkdir(parents=True, exist_ok=True)
    if os.path.lexists(target):
        if target.is_file() and target.read_bytes() == content:
            return target
        raise FileExistsError(
            f"{target} already exists with other content. Remove it, or export to "
            "another folder."
        )
    with TemporaryDirectory(dir=target.parent, prefix=".export-") as scratch:
        draft = Path(scratch, target.name)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        return draft.rename(target)


def read(path: Path, kind: str) -> dict[str, Any]:
    """A JSON object of this format, in a version that is known."""
    try:
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}.") from None
    # R's jsonlite writes a scalar as an array of one, and Boost a number as text.
    if not isinstance(document, dict) or document.get("format") not in (kind, [kind]):
        raise ValueError(f'{path} must hold a JSON object with "format": "{kind}".')
    version = document.get("version")
    if not any(version in (n, [n], str(n)) for n in range(1, VERSION + 1)):
        found = "no version" if version is None else f"version {version!r:.40}"
        raise ValueError(
            f"{path} has {found}, but this lassolda reads versions 1 to {VERSION}. "
            f'Write "version": {VERSION}, or upgrade lassolda if the file is newer.'
        )
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`json` would keep the last of two answers to one case, and say nothing."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r:.100} appears {count} times in an object")
    return dict(pairs)

"""The file checkpoint.pt: written whole or not at all, and verified before it is read."""

import os
import zipfile
from pathlib import Path
from typing import Any

import torch

from plainrl import Refusal

FORMAT = 2


def write(path: Path, content: dict[str, Any]) -> None:
    temporary = path.with_suffix(".tmp")
    try:
        with open(temporary, "wb") as file:
            torch.save({"format": FORMAT} | content, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except RuntimeError as error:  # torch wraps a full disk or a signal in an error about its archive
        raise error.__context__ or error from None
    finally:
        temporary.unlink(missing_ok=True)


def load_verified(path: Path) -> Any:
    """torch.load, after checking the zip archive's checksums, which torch.load skips."""
    try:
        with zipfile.ZipFile(path) as archive:
            if member := archive.testzip():
                raise zipfile.BadZipFile(f"{member} fails its checksum")
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except Exception as error:  # damage shows up as almost any type of error
        raise Refusal(f"{path} cannot be read ({error}): restore it from a copy, or start a new run") from error


def read(path: Path) -> dict[str, Any]:
    content = load_verified(path)
    if content["format"] > FORMAT:
        raise Refusal(f"{path} has format {content['format']}, and this plainrl reads up to {FORMAT}: upgrade plainrl")
    return content

"""Files made once from the terminology packages, which take seconds to import."""

import subprocess
import sys
from pathlib import Path

from heteromed_loaders.cache import cache_folder

# Raise this with the pinned packages, or when `packages.py` writes something else.
_EDITION = 3


def cached_file(name: str) -> Path:
    folder = cache_folder() / f"terminology-{_EDITION}"
    if not (folder / name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        # In a process of its own, because one package takes over the root logger.
        subprocess.run(
            [sys.executable, "-P", "-m", "heteromed_loaders.terminology.packages", folder], check=True
        )
    return folder / name

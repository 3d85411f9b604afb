"""The folder that all homes share. It holds no patient data."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("HETEROMED_CACHE") or user_cache_path("heteromed")).absolute()

"""A home's own copy of Browser's files, among which the server can serve our guide and style."""

import hashlib
from pathlib import Path

from heteromed.workbench.style import style

_STYLE = "heteromed.grass"


def page_names(password: str) -> tuple[str, str]:
    """Files are served without a login, and the guide holds an example stay. So only the password tells its name."""
    key = hashlib.sha256(f"guide {password}".encode()).hexdigest()[:32]
    return f"guide-{key}.html", _STYLE


def pages_folder(neo4j: Path) -> Path:
    return neo4j / "browser" / "browser"


def unpack_browser(jars: Path, neo4j: Path) -> Path:
    """Returns the folder that must come first on the classpath."""
    import shutil
    import zipfile

    (jar,) = (jars / "lib").glob("*neo4j-browser*")
    root = pages_folder(neo4j).parent
    if not (marker := root / jar.stem).exists():
        shutil.rmtree(root, ignore_errors=True)
        with zipfile.ZipFile(jar) as archive:
            # The preview of the next Browser is two thirds of the jar, and knows no guides.
            archive.extractall(
                root, [name for name in archive.namelist() if not name.startswith("browser/preview/")]
            )
        marker.touch()
    # Browser asks for the style at each login, also before any guide has been made.
    (pages_folder(neo4j) / _STYLE).write_text(style(), "utf-8")
    return root

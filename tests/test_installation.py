"""`heteromed demo` works where users install it: outside the checkout, and not as root."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from heteromed.server.home import Home

pytestmark = pytest.mark.installation

ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).with_name("uv")
PYTHON = "python" + (ROOT / ".python-version").read_text().strip()
NOBODY = 65534
IS_ROOT = os.geteuid() == 0


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def user():
    """A new user's home folder. Pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="Zoë Smith ") as folder:
        if IS_ROOT:
            os.chown(folder, NOBODY, NOBODY)
        yield Path(folder)
        Home(user_demo(Path(folder))).stop()


def user_demo(user):
    return user / ".local/share/heteromed/demo"


def install(user, what):
    # Root's own Python may lie where nobody else can read it.
    python = shutil.which(PYTHON, path=f"/usr/local/bin:{os.defpath}") if IS_ROOT else sys.executable
    run(UV, "venv", "--python", python, user / "my env")
    run(UV, "pip", "install", "--python", user / "my env", what)


def as_user(user, *words, before=(), **variables):
    """With no Java on the path, and nothing from this environment but its certificates and tuning."""
    kept = {
        name: os.environ[name]
        for name in ("REQUESTS_CA_BUNDLE", "OMP_NUM_THREADS", "JAVA_TOOL_OPTIONS")
        if name in os.environ
    }
    variables |= kept | {"HOME": user, "LANG": "C.UTF-8", "PATH": user / "my env/bin"}
    drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] * IS_ROOT
    clean = ["env", "-i", *(f"{name}={value}" for name, value in variables.items())]
    return run(*before, *drop, *clean, "heteromed", *words, cwd=user)


def check_demo(user, output):
    assert "map@3" in output and "Neo4j Browser: http://127.0.0.1" in output
    assert "Traceback" not in output
    assert user_demo(user).stat().st_uid != 0


def test_a_git_url_gives_a_demo_that_fetches_its_jars(user):
    install(user, f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}")
    check_demo(user, output := as_user(user, "demo"))
    assert "Fetching" in output


@pytest.mark.skipif(not IS_ROOT, reason="Only root can take the network away.")
def test_a_wheel_and_a_folder_of_jars_give_a_demo_with_no_network(user, tmp_path):
    run(UV, "build", "--out-dir", tmp_path, ROOT)
    install(user, next(tmp_path.glob("*.whl")))
    run(sys.executable, "-m", "heteromed", "server", "jars", user / "the jars")
    only_loopback = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    output = as_user(user, "demo", "--stays", 300, before=only_loopback, HETEROMED_JARS=user / "the jars")
    check_demo(user, output)


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="Install docker-compose to check its file.")
def test_the_compose_file_needs_a_password_and_binds_only_loopback():
    words = ["docker-compose", "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    assert "Set NEO4J_PASSWORD" in subprocess.run(words, capture_output=True, text=True).stderr
    service = json.loads(run(*words, env=os.environ | {"NEO4J_PASSWORD": "long enough"}))["services"]["neo4j"]
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"] * 2
    assert service["environment"]["NEO4J_AUTH"] == "neo4j/long enough"

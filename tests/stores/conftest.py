import shutil
import subprocess

import pytest
from stores import sample


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    """The sample collection's database. Tests must not open it."""
    return sample.build(tmp_path_factory.mktemp("pristine") / "db")


@pytest.fixture
def sound(pristine, tmp_path):
    """A copy of it."""
    return sample.copy(pristine, tmp_path / "sound")


@pytest.fixture
def on_mount(tmp_path):
    """Runs Python code after shell commands that mount something at $MOUNT, for that process alone."""
    mount, scratch = tmp_path / "mount", tmp_path / "scratch"
    mount.mkdir()
    scratch.mkdir()
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    probe = [*private, "mount", "-t", "tmpfs", "none", mount]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this user cannot mount file systems")

    def run(commands, code):
        settings = ["env", f"MOUNT={mount}", f"TMPDIR={scratch}"]
        code = f"import pytest; from hvdb.errors import *; db = Path(sys.argv[1])\n{code}"
        command = [
            *private,
            *settings,
            "sh",
            "-ec",
            f'{commands}; exec "$@"',
            "-",
            *sample.python(code, mount),
        ]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert not list(scratch.iterdir())

    return run

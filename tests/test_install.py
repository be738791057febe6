"""Installed outside the checkout, as a user would install it, ISOF runs its main job."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness.needs import tool

ROOT = Path(__file__).resolve().parents[1]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def call(*command, cwd):
    # Nothing may lead back to the checkout, to its repository or to someone's pool.
    hidden = ("PYTHONPATH", "VIRTUAL_ENV", "ISOF_", "GIT_", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    outcome = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of what a commit of the working tree would hold."""
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs git and a git checkout")
    copy = tmp_path / "source"
    listing = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def is_data(path):
    return path.is_file() and path.suffix not in (".py", ".pyc")


def install_and_run(requirement, source, home, *options):
    programs = home / "venv" / "bin"
    call(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=home)
    install = (sys.executable, "-m", "pip", "--python", programs / "python", "install")
    call(*install, "--no-compile", "-c", ROOT / "constraints.txt", *options, requirement, cwd=home)
    sources = source / "src" / "isof"
    data_files = {path.relative_to(sources) for path in sources.rglob("*") if is_data(path)}
    shutil.rmtree(source)

    numbers = np.arange(50_000, dtype=np.uint32).reshape(100, 500)
    np.save(home / "in.npy", numbers)
    call(programs / "isof", "run", "add_one", "source=in.npy", "result=out.npy", cwd=home)
    np.testing.assert_array_equal(np.load(home / "out.npy"), numbers + 1, strict=True)

    shutil.copy(ROOT / "examples" / "add_one.py", home)
    assert "16384]" in call(programs / "python", "add_one.py", cwd=home)
    package = Path(
        call(programs / "python", "-c", "import isof; print(*isof.__path__)", cwd=home).strip()
    )
    assert package.is_relative_to(home / "venv")
    assert (package / "py.typed").exists()
    assert "Proto(" in call(programs / "isof", "dissector", cwd=home)

    assert data_files <= {path.relative_to(package) for path in package.rglob("*")}
    call(programs / "isof", "new", "vadd", "--language", "c", cwd=home)
    call(programs / "isof", "build", "vadd/kernel.toml", "--out", "vadd.isof", cwd=home)
    arguments = ("a=in.npy", "b=in.npy", "result=out.npy")
    call(programs / "isof", "run", "vadd.isof", *arguments, cwd=home)
    np.testing.assert_array_equal(np.load(home / "out.npy"), 2 * numbers, strict=True)
    return programs / "isof", package


def run_c_programs(isof, package, home):
    paths = {
        name: Path(path)
        for name, path in json.loads(call(isof, "paths", "--json", cwd=home)).items()
    }
    assert all(path.is_relative_to(package) and path.exists() for path in paths.values())
    examples = shutil.copytree(ROOT / "examples" / "c", home / "c")

    flags = call(tool("pkg-config"), "--cflags", "--libs", paths["pkgconfig"] / "isof.pc", cwd=home)
    call("cc", examples / "add_one.c", *shlex.split(flags), "-o", "add_one", cwd=home)
    assert call(isof, "exec", "--", "./add_one", cwd=home).startswith("1 2 ... 1024")

    call("cmake", "-GNinja", "-B", "build", f"-Disof_DIR={paths['cmake']}", cwd=examples)
    call("cmake", "--build", "build", cwd=examples)
    assert "1025" in call(isof, "exec", "--count", "2", "--", "build/icloud", cwd=examples)

    assert str(paths["lib"] / "libisof.so") in call("ldd", paths["mmd"], cwd=home)
    assert "ISOF" in call(isof, "exec", "--", tool("clinfo"), "--list", cwd=home)


def build(kind, source, folder, *options):
    command = (sys.executable, "-m", "build", f"--{kind}", "--no-isolation", *options)
    call(*command, "--outdir", folder / kind, cwd=source)
    (built,) = (folder / kind).iterdir()
    return built


def test_the_sdist_holds_every_file_of_the_checkout(source, tmp_path):
    files = {path.relative_to(source) for path in source.rglob("*") if path.is_file()}
    with tarfile.open(build("sdist", source, tmp_path)) as sdist:
        packed = {Path(*Path(name).parts[1:]) for name in sdist.getnames()}
    assert files - packed == set()


def test_from_a_wheel(source, tmp_path):
    # What scripts/setup has compiled needn't be compiled again. The next test starts from nothing.
    wheel = build("wheel", ROOT, tmp_path, "--config-setting=build-dir=build/python")
    checkout = re.compile(re.escape(bytes(ROOT)) + rb"/(build|cpp|src|\.venv)/")
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if checkout.search(archive.read(name))]
    run_c_programs(*install_and_run(wheel, source, tmp_path), tmp_path)


def test_from_a_git_url_on_a_host_without_the_headers_for_c(source, tmp_path):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    call("git", "init", cwd=source)
    call("git", "add", ".", cwd=source)
    call("git", *settings, "commit", "--no-gpg-sign", "--no-verify", "-m", "Snapshot", cwd=source)
    quickly = ("CMAKE_CXX_FLAGS_RELEASE=-O0", "CMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF")
    defines = ("CMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=ON", *quickly)
    options = [f"--config-settings=cmake.define.{define}" for define in defines]
    isof, _ = install_and_run(f"git+{source.as_uri()}", source, tmp_path, *options)
    refused = subprocess.run([isof, "paths"], capture_output=True, text=True)
    assert refused.returncode and "nlohmann-json3-dev" in refused.stderr
    assert call(isof, "exec", "--", "echo", "leased", cwd=tmp_path) == "leased\n"

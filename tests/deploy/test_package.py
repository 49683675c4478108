"""What an installation adds, built as pip would build it from a source archive."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.commands import ROOT

PROGRAM = """
import consumers, operators
import oddwatch.consumers.worker
from oddwatch import Detector

print(consumers.OWNER, operators.OWNER, oddwatch.__file__, Detector.__module__, sep="\\n")
"""


def build(source, target, folder):
    output = folder / f"{target}-archive"
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", output]
    subprocess.run(command, cwd=source, check=True)
    (built,) = output.iterdir()
    shutil.unpack_archive(built, folder / target, "zip" if target == "wheel" else None)
    return folder / target


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    (source,) = build(ROOT, "sdist", folder).iterdir()
    return build(source, "wheel", folder)


def test_installing_adds_one_top_level_name(installed):
    names = {path.name for path in installed.iterdir() if path.suffix != ".dist-info"}
    assert names == {"oddwatch"}


def test_every_file_of_the_product_is_installed(installed):
    def files(folder):
        found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        return {path for path in found if "__pycache__" not in path.parts}

    for name in ("operators", "consumers"):
        assert files(installed / "oddwatch" / name) == files(ROOT / name)
    assert files(installed / "oddwatch") > files(ROOT / "oddwatch")


def test_a_users_modules_may_have_the_names_of_our_folders(installed, tmp_path):
    for name in ("operators", "consumers"):
        (tmp_path / f"{name}.py").write_text("OWNER = 'user'")
    environment = os.environ | {"PYTHONPATH": str(installed)}
    command = [sys.executable, "-B", "-c", PROGRAM]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    *owners, path, module = output.splitlines()
    assert owners == ["user", "user"] and module.startswith("oddwatch.operators.")
    assert path == str(installed / "oddwatch" / "__init__.py")

"""What the image relies on, without Docker."""

import os
import re
import shutil
import subprocess
import sys

import pyarrow.parquet
import pytest

from tests.broker import free_port
from tests.commands import ROOT
from tests.consumers.deployment import Deployment, wait_for

KERNELS = """
from oddwatch.operators.engine.jit import kernel

@kernel
def double(x):
    return 2 * x
"""
IMAGE_ENVIRONMENT = dict(re.findall(r"ENV (\w+)=(.*)", (ROOT / "deploy/Dockerfile").read_text()))


def locked(folder):
    """Takes away the right to write. Returns a prefix that makes even root's commands obey."""
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    return ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def environment(cache):
    """numba's cache then reports each load and each save on standard output."""
    return os.environ | {
        "NUMBA_CPU_NAME": IMAGE_ENVIRONMENT["NUMBA_CPU_NAME"],
        "NUMBA_CACHE_DIR": str(cache),
        "NUMBA_DEBUG_CACHE": "1",
        "PYTHONUNBUFFERED": "1",
    }


def test_a_read_only_cache_serves_another_processor_and_survives_a_miss(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)

    def run(code, prefix=()):
        command = [*prefix, sys.executable, "-c", code]
        variables = environment(tmp_path / "cache") | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output(command, cwd=ROOT, env=variables, text=True)

    assert "data saved" in run("import kernels; kernels.double(1)")
    elsewhere = (
        "import llvmlite.binding as llvm, numba.core.codegen as codegen;"
        "llvm.get_host_cpu_name = lambda: 'nehalem';"
        "codegen.get_host_cpu_features = lambda: '+sse4.2';"
        "import kernels; print(kernels.double(2), kernels.double(0.25))"
    )
    output = run(elsewhere, locked(tmp_path / "cache"))
    assert output.count("data loaded") == 1 and "saved" not in output
    assert output.endswith("4 0.5\n")


@pytest.mark.skipif(
    not os.environ.get("TEST_IMAGE"), reason="Takes minutes. Set TEST_IMAGE=1 to run it."
)
def test_the_images_install_works_read_only_and_compiles_nothing(bootstrap, tmp_path):
    source, installed = tmp_path / "source", tmp_path / "oddwatch"
    for name in re.findall("^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    variables = environment(installed / "kernels")
    command = ["sh", "deploy/install.sh", installed]
    subprocess.run(command, cwd=source, env=variables, check=True)
    shutil.rmtree(source)

    program = [*locked(installed), installed / "bin/oddwatch"]
    variables["NUMBA_DUMP_BYTECODE"] = "1"  # of whatever is compiled
    (tmp_path / "pump.csv").write_text("flow\n" + "1\n2\n4\n" * 100)
    pyarrow.parquet.write_table(pyarrow.table({"flow": [1.0, 2, 4]}), tmp_path / "fan.parquet")
    replay = [*program, "replay", "pump.csv", "fan.parquet", "--report", "a.html", "--scores", "s"]
    replayed = subprocess.check_output(replay, cwd=tmp_path, env=variables, text=True)
    with Deployment(bootstrap, tmp_path) as deployment:
        name = deployment.input
        place = ["--bootstrap-servers", bootstrap, "--input", name]
        run = [*program, "run", *place, "--app-id", name, "--http", f"127.0.0.1:{free_port()}"]
        worker = subprocess.Popen(run, cwd="/", env=variables, stdout=subprocess.PIPE, text=True)
        try:
            wait_for(lambda: deployment.cluster.describe([f"{name}.state"]))
            simulate = [*program, "simulate", *place, "--seconds", "3"]
            subprocess.run(simulate, cwd="/", env=variables, check=True)
            wait_for(lambda: deployment.values("anomalies") and deployment.values("densities"))
        finally:
            worker.terminate()
            output = worker.communicate(timeout=30)[0]
    assert worker.returncode == 0
    assert "data loaded" in output
    assert [line for line in (replayed + output).splitlines() if line[:7] != "[cache]"] == []

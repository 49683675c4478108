"""Prints pip constraints that hold each dependency at the lowest version that we claim."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    for requirement in sum(extras, project["dependencies"]):
        found = re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)", requirement)
        assert found, f"{requirement} needs a lower bound"
        print(f"{found[1]}=={found[2]}")

"""The manual's examples of the library run as they stand."""

import re

import pytest

from tests.commands import ROOT


@pytest.mark.parametrize("page", ["lrkde", "tracds"])
def test_the_examples_run(page):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    examples, names = re.findall(r"```python\n(.*?)```", text, re.DOTALL), {}
    assert examples
    for example in examples:
        exec(example, names)

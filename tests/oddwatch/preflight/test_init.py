import json
import tomllib
from random import Random

import pytest

from oddwatch.files.source import find_sources
from oddwatch.preflight.proposal import settings_file
from oddwatch.settings import load_settings
from tests.commands import oddwatch
from tests.consumers.deployment import Deployment
from tests.consumers.formats.vendors import SHAPES
from tests.rows import read_file


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("german", {"key": "maschine", "time": "zeitpunkt", "ignore": "laufnummer"}),
        ("two_numbered_parts", {"key": ["line", "station"], "time": "ts"}),
        ("chinese_with_equal_levels", {"key": "设备", "time": "采集", "time_format": "%Y/%m/%d"}),
        ("a_list_under_a_name_of_its_own", {"batch": "inhalt.messwerte"}),
        ("spanish_with_numbered_stations", {"key": "estacion"}),
    ],
)
def test_the_file_reads_what_inference_does(tmp_path, shape, expected):
    records = SHAPES[shape].make(Random(0))
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    text = settings_file(load_settings(), find_sources([str(path)]))
    assert expected.items() <= tomllib.loads(text).items() and "# Watched: " in text
    (config := tmp_path / "a.toml").write_text(text)
    reading = load_settings(config).reading
    written = {name: getattr(reading, name) for name in tomllib.loads(text)}
    assert read_file(path, **written)[0] == read_file(path)[0]


def test_each_topic_gets_its_own_settings(bootstrap, tmp_path):
    with Deployment(bootstrap, tmp_path) as deployment:
        name = deployment.input
        german = [json.dumps(record) for record in SHAPES["german"].make(Random(0))]
        for deployment.input, values in ((f"{name}-a", german), (f"{name}-b", ["m,id=1 v=2"])):
            deployment.create(deployment.input, 1)
            deployment.send([(None, value) for value in values])
        place = ("--bootstrap-servers", bootstrap, "--input", f"^{name}", "--app-id", name)
        first, second = tomllib.loads(oddwatch("init", *place)[0])["topics"]
    assert (first["key"], second["format"]) == ("maschine", "line")

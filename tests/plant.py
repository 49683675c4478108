"""A small plant whose truth is known, for the tests of what people are shown."""

import json

import numpy as np

HOSTILE_KEY = "</script><script>alert(1)</script>\"'\n\x1b[31m[bold]\x9b\u202e"
HOSTILE_FIELD = "<img src=x onerror=alert(2)>[/x]\x1b]0;title\x07"
STAGES = (140, 180, 220, 260)
STAGE_STEPS = 7
STEPS = 1200
SPIKE = 900
PUMPS = [f"pump-{number}" for number in range(5)]
ODD_PUMP = "pump-3"  # runs hotter than the others
FAILING_PUMP = "pump-1"  # from a few readings before the end


def rows():
    noise = np.random.default_rng(0).normal
    for step in range(STEPS):
        stage = STAGES[step // STAGE_STEPS % len(STAGES)]
        readings = {"press": {"force": noise(stage, 2), "current": noise(stage / 10, 0.2)}}
        for pump in PUMPS:
            fault = 30 * (pump == FAILING_PUMP and step >= STEPS - 5)
            readings[pump] = {"temperature": noise(70 + 3 * (pump == ODD_PUMP) + fault)}
        readings[HOSTILE_KEY] = {
            HOSTILE_FIELD: noise(50 * (step in (SPIKE, STEPS - 1))),
            "level": noise(stage),
        }
        if step >= STEPS - 40:
            readings["new"] = {"flow": noise()}
        for key, values in readings.items():
            rounded = {field: round(value, 3) for field, value in values.items()}
            yield {"sensor": key, "time": 1767225600 + 60 * step, **rounded}


def write(path, some_rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in some_rows))
    return path


def feed(detector, some_rows):
    for row in some_rows:
        values = {name: [row[name]] for name in sorted(row) if name not in ("sensor", "time")}
        detector.update(row["sensor"], [row["time"]], values)
    return detector

"""The simulated plant: what its sensors read, and which faults are planted when."""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

DAY_SECONDS = 86_400
STEP_SECONDS = 0.2
HISTORY_STEPS = 3_000  # of healthy readings, for the detector to learn from


@dataclass(frozen=True)
class Sensor:
    key: str
    field: str
    level: float
    noise: float  # standard deviation
    daily_swing: float = 0.0
    stages: tuple[float, ...] = (0.0,)  # offsets from the level, gone through over and over


class Trouble(StrEnum):
    SPIKE = "spike"
    SHIFT = "level shift"
    STUCK = "stuck"
    NOISY = "noisy"
    SILENT = "silent"
    DROP = "drop"
    REVERSED = "wrong order"


@dataclass(frozen=True)
class Fault:
    sensor: Sensor
    trouble: Trouble
    start: float  # the time of its first reading
    end: float  # the time of the first healthy reading after it


@dataclass(frozen=True)
class Moment:
    """One step of the plant."""

    time: float
    values: dict[Sensor, float]  # a silent sensor is absent
    planted: Fault | None  # the fault that begins now


PUMP = Sensor("pump-7", "temperature", 71.0, 0.6, daily_swing=1.5)
BOILER = Sensor("boiler-2", "pressure", 8.2, 0.08)
TANK = Sensor("tank-4", "level", 64.0, 0.9, daily_swing=2.0)
FAN = Sensor("fan-3", "vibration", 4.5, 0.2)
CHILLER = Sensor("chiller-1", "flow", 120.0, 1.5, daily_swing=4.0)
PRESS = Sensor("press-5", "force", 200.0, 2.0, stages=(-60.0, -20.0, 20.0, 60.0))
MOTOR = Sensor("motor-9", "current", 32.0, 0.5, daily_swing=1.0)
SENSORS = (PUMP, BOILER, TANK, FAN, CHILLER, PRESS, MOTOR)

STAGE_STEPS = 2
FIRST_FAULT_STEPS = 5
# Faults come thick and fast at first, to show each sort. Then they thin out, because trouble
# that returns every minute is a habit of the machine, and the detector rightly learns it.
FIRST_SPACING_STEPS = 25
LATER_SPACING_STEPS = 300
# Sensor, trouble and length in steps. Played in order, then again.
SCRIPT = (
    (PUMP, Trouble.SPIKE, 1),
    (BOILER, Trouble.SHIFT, 20),
    (CHILLER, Trouble.SILENT, 100),
    (TANK, Trouble.STUCK, 25),
    (FAN, Trouble.NOISY, 20),
    (PRESS, Trouble.REVERSED, 24),
    (MOTOR, Trouble.DROP, 6),
    (TANK, Trouble.SPIKE, 1),
    (PUMP, Trouble.NOISY, 20),
    (BOILER, Trouble.STUCK, 25),
    (FAN, Trouble.SHIFT, 20),
    (CHILLER, Trouble.DROP, 6),
    (MOTOR, Trouble.SILENT, 100),
    (BOILER, Trouble.SPIKE, 1),
)


def simulate(start: float, seed: int = 0) -> Iterator[Moment]:
    """The plant's endless life: a healthy history, then one fault after another.

    Its values are the same whenever it starts.
    """
    rng = random.Random(seed)
    script = enumerate(itertools.cycle(SCRIPT), 1)
    next_fault = HISTORY_STEPS + FIRST_FAULT_STEPS
    troubles: dict[Sensor, tuple[Trouble, int]] = {}  # with the step at which each ends
    values: dict[Sensor, float] = {}
    for step in itertools.count():
        time = start + step * STEP_SECONDS
        planted = None
        if step == next_fault:
            count, (sensor, trouble, length) = next(script)
            troubles[sensor] = trouble, step + length
            planted = Fault(sensor, trouble, time, time + length * STEP_SECONDS)
            next_fault += FIRST_SPACING_STEPS if count < len(SCRIPT) else LATER_SPACING_STEPS
        active = {sensor: trouble for sensor, (trouble, end) in troubles.items() if step < end}
        values = {
            sensor: values[sensor]
            if active.get(sensor) is Trouble.STUCK
            else _read(sensor, active.get(sensor), step, rng.gauss())
            for sensor in SENSORS
            if active.get(sensor) is not Trouble.SILENT
        }
        yield Moment(time, values, planted)


# In standard deviations of the sensor's noise.
_OFFSETS = {Trouble.SPIKE: 20.0, Trouble.SHIFT: 8.0, Trouble.DROP: -15.0}
_NOISY_FACTOR = 12.0


def _read(sensor: Sensor, trouble: Trouble | None, step: int, noise: float) -> float:
    stage = step // STAGE_STEPS * (-1 if trouble is Trouble.REVERSED else 1)
    value = sensor.level + sensor.stages[stage % len(sensor.stages)]
    value += sensor.daily_swing * math.sin(math.tau * step * STEP_SECONDS / DAY_SECONDS)
    if trouble is Trouble.NOISY:
        noise *= _NOISY_FACTOR
    elif trouble in _OFFSETS:
        noise += _OFFSETS[trouble]
    return round(value + sensor.noise * noise, 3)

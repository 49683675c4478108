"""All that is kept of a series. It has no padding, and all zeros is a series with no readings."""

import numpy as np

from oddwatch.operators.incidents.absence import ABSENCE
from oddwatch.operators.incidents.deciding import case_dtype
from oddwatch.operators.incidents.limits import LIMITS
from oddwatch.operators.incidents.trend import TRENDS
from oddwatch.operators.series.clock import CLOCK
from oddwatch.operators.series.findings import EXPECTATION
from oddwatch.operators.series.learning import LASTING
from oddwatch.operators.series.quantity import QUANTITY
from oddwatch.operators.series.scale import SCALE
from oddwatch.operators.series.trace import TRACE
from oddwatch.operators.views import catalogue

SERIES = np.dtype(
    [
        ("value", "f8"),  # the last reading
        ("score", "f8"),
        ("rarity", "f8"),  # -ln of how many times a month a healthy series scores as high
        ("scored", "i8"),  # whether the views saw it
        ("clock", CLOCK),
        ("quantity", QUANTITY),
        ("scale", SCALE),
        ("expectation", EXPECTATION),
        ("lasting", LASTING),
        ("case", case_dtype(catalogue.LANES)),
        ("absence", ABSENCE),
        ("limits", LIMITS),
        ("trends", TRENDS),
        *catalogue.PARTS,
        ("reference", catalogue.LANES.reference),
        ("trace", TRACE),
    ]
)

"""All that is kept of a key as a whole. All zeros is a key of which nothing is known."""

import numpy as np

from oddwatch.operators.incidents.silence import SILENCE

KEY = np.dtype(
    [
        ("several_fields", "i8"),
        ("fields", "i8"),  # that it has sent so far
        ("active", "f8"),  # event seconds in which it has been reporting
        ("stirred", "f8"),  # those seconds when one of its fields last opened an incident
        ("score", "f8"),
        ("risen", "f8"),  # its rarity when that was last reported
        ("silence", SILENCE),
    ]
)

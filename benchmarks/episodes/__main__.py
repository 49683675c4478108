"""python -m benchmarks.episodes {outages,pages,storm,cost} [KEYS]"""

import sys

from benchmarks.episodes import generated, live

CASES = {
    "outages": generated.outages,
    "pages": generated.pages,
    "storm": live.storm,
    "cost": live.cost,
}

if len(sys.argv) < 2 or sys.argv[1] not in CASES:
    sys.exit(__doc__)
CASES[sys.argv[1]](*map(int, sys.argv[2:]))

"""What is scored of a series, and how."""

# Each view is one number that is worked out from a series at every reading.
LEVEL = 0  # the reading itself
STEP = 1  # its distance from the forecast
MEAN = 2  # the mean of the last few readings, less the daily and weekly cycle
RANK = 3  # how high the last 16 or so have ranked among all
SPREAD = 4  # how much they have varied
SHAPE = 5  # how far their shape is from any known one
ORDER = 6  # how unheard-of a change of regime is
RATE = 7  # any of the first four, of a counter: its rise

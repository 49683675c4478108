"""Days that are not written as ISO 8601. Where they can be read two ways, nothing is guessed."""

import re
import time
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from oddwatch.consumers.formats.table import Ambiguous, quote

_DAYS = (
    *(
        f"{a}{mark}{b}{mark}{year}"
        for a, b in (("%d", "%m"), ("%m", "%d"))
        for mark in "/-"
        for year in ("%Y", "%y")
    ),
    *("%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y年%m月%d日"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
)
_SHORT_YEAR_FIRST = ("%y/%m/%d", "%y-%m-%d", "%y.%m.%d")
_DIGIT_PATTERNS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_DIGIT_PATTERNS[17] = "%Y%m%d%H%M%S%f"

DATE = re.compile(
    r"([A-Z][a-z]{2,8},? )?(\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})($|,?[ T]\d\d?[:.])"
)
DAY_AND_CLOCK = re.compile(
    r"^(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
    r"(?P<day>[^:]*?[\d日])(?:(?:,? +|T)(?P<clock>\d\d?[:.]\d\d.*))?$"
)
CLOCK = re.compile(
    r"(\d\d?)[:.](\d\d)(?:[:.](\d\d))?(?:[.,](\d+))?\s?([AP]M)? ?(?:(Z|UTC|GMT)|([-+]\d\d:?\d\d))?",
    re.IGNORECASE,
)


def day_part(time_format: str) -> str | None:
    """Of a pattern, if it spells the day in a usual way. Any time of day may then follow."""
    day = re.sub(r"(,? |T)%[HI]:%M.*", "", time_format)
    return day if day in (*_DAYS, *_SHORT_YEAR_FIRST) else None


def find_day_format(cells: Sequence[str]) -> str | None:
    """None if no pattern fits."""
    days = list({found["day"]: 0 for cell in cells if (found := DAY_AND_CLOCK.match(cell))})
    days = days[:: len(days) // 100 + 1]
    # 26/01/13 fits either way round. It is in doubt only if years would pass and days would not.
    ends = [{day[part] for day in days} for part in (slice(2), slice(-2, None))]
    patterns = _DAYS + _SHORT_YEAR_FIRST * (len(ends[0]) == 1 < len(ends[1]))
    fits = {pattern: [iso_day(day, pattern) for day in days] for pattern in patterns}
    fewest = min(moments.count(None) for moments in fits.values())
    best, *others = (pattern for pattern in fits if fits[pattern].count(None) == fewest)
    for other in others:
        if fits[other] != fits[best]:
            raise Ambiguous(
                f"In times such as {quote(cells[len(cells) // 2])}, the day and the month are "
                f'ambiguous. Set `time_format` to "{best}" or "{other}".'
            )
    return best if fewest < len(days) else None


def _are_hours(cells: Sequence[str]) -> bool:
    """By chance, a few counts of epoch seconds may read as 2026013112 does, from 2030 on."""
    if float(min(cells)) > time.time() + 366 * 86400:
        return True
    return len({cell[:8] for cell in cells}) > 1 and len(set(cells)) >= 20


def digits_format(cells: Sequence[str]) -> str | None:
    """For times such as 20260131120000."""
    pattern = _DIGIT_PATTERNS.get(len(cells[0]))
    if len(cells[0]) == 10 and not _are_hours(cells):
        return None
    if pattern and all(cell.startswith(("19", "20")) and iso_day(cell, pattern) for cell in cells):
        return pattern
    return None


def is_clock(text: str) -> bool:
    """13.01.26 may be a day, and 13.30 a number."""
    is_dotted = len(text) <= 8 and text.count(".") == 2 and not iso_day(text, "%d.%m.%y")
    return (":" in text or is_dotted) and CLOCK.fullmatch(text) is not None


def iso_time(text: str, day_format: str) -> str:
    """Text that does not fit stays as it is."""
    found = DAY_AND_CLOCK.match(text)
    if not found or not (day := iso_day(found["day"], day_format)):
        return text
    if "%H" in day_format:
        return day
    return f"{day}T{clock}" if (clock := iso_clock(found["clock"])) else text


@lru_cache(1 << 12)
def iso_day(text: str, day_format: str) -> str | None:
    """With the time of day, where the pattern has it."""
    try:
        moment = datetime.strptime(text, day_format)
    except ValueError:
        return None
    return str(moment if "%H" in day_format else moment.date())


@lru_cache(1 << 17)  # a day's seconds
def iso_clock(text: str | None) -> str | None:
    found = CLOCK.fullmatch(text or "0:00")  # spreadsheets leave midnight out
    if found is None:
        return None
    hour, minute, second, fraction, half, utc, offset = found.groups("")
    if (fraction and not second) or int(hour) > (12 if half else 23):
        return None
    hours = int(hour) % 12 + 12 * (half[0] in "Pp") if half else int(hour)
    return f"{hours:02}:{minute}:{second or '00'}.{fraction[:6] or 0}{'Z' if utc else offset}"

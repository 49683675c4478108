"""Times in text that can be read only one way: the year comes first, or the month is a word."""

import math
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import msgspec

from oddwatch.consumers.formats.cells import number

_MONTHS = re.compile(
    r"(?<![^\W\d_])(?:(j[aä]n|ene|gen)|(f[eé][bv])|(m[aä]+r|mr[tz])|(a[pvb]r)|(ma[yigj]|mei)"
    r"|(jui?n|giu)|(jui?l|lug)|(aug|ao[uû]|ago)|(se[pt])|(o[cktu]t)|(nov)|(d[eé][cz]|dic))",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(
    r"([12]\d{3})\D{0,2}(\d\d?)\D{0,2}(\d\d?)\D{1,3}(\d\d?)\D{0,2}(\d\d)"
    r"(?:(?:[:._]|(?<!:\d\d)-|[分분] ?)?(\d\d))?(?:[.,:_](\d{1,9}))?(?!\d)",
    re.ASCII,
)
_CLOCK = re.compile(r"(?<!\d)(\d\d?):(\d\d)(?::(\d\d)(?:[.,:](\d{1,9}))?)?", re.ASCII)
_AFTER_CLOCK = re.compile(
    r"[分분秒초]?\s?(?P<half>[AaPp][Mm])? ?(?P<letters>[A-Z]{1,5})? ?"
    r"(?:(?P<hours>[-+][01]?\d):?(?P<minutes>[0-5]\d)?)?(?: [A-Z]{3,5})?(?: ?[(\[].*)?"
    r"(?P<year> \d{4})?",
    re.ASCII,
)
# Without those that several zones use, such as CST and IST.
_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2}
_HOURS |= {"EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
_HOURS |= {"EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}


def parse_time(text: str, zone: tzinfo = UTC) -> datetime | None:
    """Digits alone are a count and no date. `zone` explains letters that are not known."""
    try:
        return msgspec.convert(text, datetime)
    except msgspec.ValidationError:
        if not math.isnan(number(text)):
            return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    try:
        return _by_parts(text, zone)
    except (ValueError, OverflowError):
        return None


def _by_parts(text: str, zone: tzinfo) -> datetime | None:
    months = [found.lastindex or 0 for found in _MONTHS.finditer(text.partition(":")[0])]
    if months:
        # A colon may also stand between the year and the hour.
        found = _CLOCK.search(text := re.sub(r"(\d{4}):", r"\1 ", text, count=1))
    else:
        found = _YEAR_FIRST.match(text)
    if not found or not (after := _AFTER_CLOCK.fullmatch(text, found.end())):
        return None
    *date, hour, minute, second, fraction = found.groups("0")
    if months:
        digits = re.findall(r"\d+", text[: found.start()] + (after["year"] or ""))
        day, year = sorted(digits, key=len)
        date = [year * (len(year) == 4), str(months[-1]), day]  # a weekday may look like a month
    hours = int(hour) % 12 + 12 * (after["half"][0] in "Pp") if after["half"] else int(hour)
    clock = hours, int(minute), int(second), int(fraction[:6].ljust(6, "0"))
    moment = datetime(int(date[0]), int(date[1]), int(date[2]), *clock)
    if after["hours"]:
        minutes = math.copysign(int(after["minutes"] or 0), float(after["hours"]))
        offset = timedelta(hours=int(after["hours"]), minutes=minutes)
    elif after["letters"] in _HOURS:
        offset = timedelta(hours=_HOURS[after["letters"]])
    else:
        return None if after["letters"] and zone is UTC else moment
    return moment.replace(tzinfo=timezone(offset))

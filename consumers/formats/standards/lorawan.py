"""LoRaWAN uplinks. Each network server spells them its own way, with the same things inside."""

import re
from collections.abc import Collection

from oddwatch.consumers.formats.mapping.names import plain

_MARKS = re.compile(r"deveui|devaddr|fcnt(up)?|fport|sp(reading)?fact(or)?|sf|dr|datarate|eui")
_DECODED = re.compile(r"((?:.*\.)?(?:object(?:json)?|decoded\w*|payload\w*|data))\..+")
_RADIO = re.compile(
    rf"{_MARKS.pattern}|fcntd(ow)?n|(lrr)?(rssi|snr|esp)|lsnr|freq(uency)?|bandwidth|bw|channel"
    r"|chan|port|adr(bit)?|ack(bit)?|confirmed|toa|airtime|cod(e|ing)rate|rfch(ain)?|txpower|tmst"
    r"|mtype|devlrrcnt|lrrl(at|on)|late|offline|noise"
)


def radio_names(names: Collection[str]) -> set[str]:
    """Those that describe the transmission, if these are the names of an uplink."""
    leaves = {name: plain(name).rpartition(".")[2] for name in names}
    found = set(leaves.values())
    marks = sum(map(bool, map(_MARKS.fullmatch, found)))
    bodies = {name: body[1] for name in names if (body := _DECODED.fullmatch(plain(name)))}
    outer = {body for name, body in bodies.items() if _MARKS.fullmatch(leaves[name])}
    decoded = {name for name, body in bodies.items() if body not in outer}
    has_radio = sum(map(bool, map(_RADIO.fullmatch, found))) > 3 and marks and decoded
    if marks < 2 and not has_radio and not found >= {"rssi", "snr", "freq"}:
        return set()
    if decoded:
        return set(names) - decoded
    return {name for name, leaf in leaves.items() if _RADIO.fullmatch(leaf)}


def is_mark(name: str) -> bool:
    leaf = plain(name).rpartition(".")[2]
    return leaf == "snr" or _MARKS.fullmatch(leaf) is not None


def is_device(name: str) -> bool:
    return plain(name).rpartition(".")[2] in ("deveui", "eui")

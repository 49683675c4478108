"""Reading a report, with and without a browser."""

import base64
import json
import re
import zlib
from urllib.parse import urlencode


def contents(path):
    packed = re.findall(r'<script type="text/plain" id="([\w-]+)">(.*?)<', path.read_text("utf-8"))
    return {name: json.loads(zlib.decompress(base64.b64decode(text))) for name, text in packed}


def visit(tab, path, **place):
    tab.goto("about:blank")  # or the view before could be taken for this one
    tab.goto(f"{path.as_uri()}#{urlencode(place)}")
    tab.wait_for_selector("h2")


def drawn(tab, name, chart=0):
    """The named trace of a timeline, and the span in view."""
    box = tab.locator(".timeline").nth(chart)
    box.scroll_into_view_if_needed()
    box.locator(".main-svg").first.wait_for()
    return box.evaluate(
        """(box, name) => {
            const { x, y, text } = box.data.find((trace) => trace.name === name);
            return { x, y, text, span: box.layout.xaxis.range };
        }""",
        name,
    )

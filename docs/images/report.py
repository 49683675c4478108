"""Makes the README's picture, and prints its events: `python docs/images/report.py`.

The plant is simulated. The page is the real report, as Chromium shows it.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

DAY = 144  # readings
steps = np.arange(12 * DAY)
noise = np.random.default_rng(1).normal
daily = -np.cos(2 * np.pi * steps / DAY)
names = ("boiler-2", "chiller-1", "fan-3", "motor-9", "pump-7", "pump-8", "tank-4")
plant = {name: noise(71 + 4 * daily, 0.4) for name in names}
pump = plant["pump-7"]
pump[5 * DAY + 100] += 10
pump[7 * DAY + 40 : 7 * DAY + 85] = pump[7 * DAY + 40]
pump[10 * DAY - 8 : 10 * DAY + 8] += 6  # usual at noon, but this is midnight
plant["tank-4"][8 * DAY : 8 * DAY + 30] = np.nan
plant["boiler-2"][9 * DAY] -= 12

with TemporaryDirectory() as folder, sync_playwright() as playwright:
    readings, report = Path(folder, "plant.csv"), Path(folder, "report.html")
    rows = (
        f"{name},{1767225600 + step * 86400 // DAY},{values[step]:.1f}\n"
        for step in steps
        for name, values in plant.items()
        if not np.isnan(values[step])
    )
    readings.write_text("sensor,time,temperature\n" + "".join(rows))
    replay = [sys.executable, "-m", "oddwatch", "replay", readings, "--report", report]
    subprocess.run(replay, check=True)

    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": 1280, "height": 900}, device_scale_factor=1.5)
    tab.goto(f"{report.as_uri()}#key=pump-7")
    tab.wait_for_selector(".timeline .main-svg")
    bottom = tab.locator(".models").first.bounding_box()["y"]
    clip = {"x": 0, "y": 0, "width": 1280, "height": bottom}
    tab.screenshot(path=Path(__file__).with_suffix(".png"), clip=clip)

"""Writes the dashboards as JSON: python -m deploy.grafana"""

from pathlib import Path

from deploy.grafana.boards import files

for name, text in files().items():
    (Path(__file__).parent / "dashboards" / name).write_text(text)

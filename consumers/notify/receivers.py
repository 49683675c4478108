"""The three kinds of receiver. No error here quotes a URL or an answer, which may hold secrets."""

import hashlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
import requests

from oddwatch.consumers.errors import SettingsError
from oddwatch.consumers.notify.backlog import Episode, Letter
from oddwatch.consumers.text import printable

TIMEOUT_SECONDS = 10
REASONS = 5
# These blame the message. Any other failure is the receiver's, and is tried until it is mended.
_REFUSALS = {400, 413, 415, 422}

for _library in ("urllib3", "apprise"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)


class Undelivered(Exception):
    def __init__(self, cause: str, *, is_refused: bool = False) -> None:
        super().__init__(cause)
        self.is_refused = is_refused


class Receiver(ABC):
    def __init__(self, name: str, url: str, app_id: str) -> None:
        self.name = name  # for people
        self.fingerprint = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:8]
        self._url, self._app_id = url, app_id

    @abstractmethod
    def send(self, letter: Letter, before: Episode | None, is_over: bool) -> None:
        """`before` is what it was last told of the episode. Raises Undelivered."""

    def remind(self, episodes: Sequence[Episode]) -> None:  # noqa: B027
        """Say that these are still open, if it would forget. Raises Undelivered."""


class Webhook(Receiver):
    def __init__(self, name: str, url: str, app_id: str) -> None:
        super().__init__(name, url, app_id)
        self._session = requests.Session()
        try:
            self._session.get_adapter(url)
            requests.Request("POST", url).prepare()
        except ValueError:
            raise SettingsError(f"The URL of {name} must be like http://host:port/path.") from None

    def send(self, letter: Letter, before: Episode | None, is_over: bool) -> None:
        self._post(self._url, letter.text)

    def _post(self, url: str, body: bytes) -> None:
        try:
            # A redirect would turn the post into a GET, which would seem to succeed.
            with self._session.post(
                url,
                body,
                headers={"Content-Type": "application/json", "User-Agent": "oddwatch"},
                timeout=TIMEOUT_SECONDS,
                allow_redirects=False,
                stream=True,
            ) as answer:
                status = answer.status_code
        except (OSError, ValueError) as error:
            raise Undelivered(f"no answer ({type(error).__name__})") from None
        if not 200 <= status < 300:
            raise Undelivered(f"it answered with status {status}", is_refused=status in _REFUSALS)


class Alertmanager(Webhook):
    """An alert is known by its labels, so a rise in severity ends one and raises another."""

    # An alert outlives this much downtime of ours, and ends by itself if we never come back.
    LIFE = timedelta(hours=1)
    # Alertmanager tells nobody of an alert that ends within its group_wait, by default 30 s.
    SHORTEST = timedelta(seconds=45)
    BATCH = 100

    def __init__(self, name: str, url: str, app_id: str) -> None:
        super().__init__(name, url, app_id)
        base, mark, query = url.partition("?")
        self._url = f"{base.rstrip('/').removesuffix('/api/v2/alerts')}/api/v2/alerts{mark}{query}"
        self._late: set[str] = set()  # raised when they were already over

    def send(self, letter: Letter, before: Episode | None, is_over: bool) -> None:
        episode, now = letter.episode, datetime.now(UTC)
        life = self.LIFE
        if episode.status == "closed":
            life = self.SHORTEST * (episode.id in self._late and not episode.merged_into)
        alerts = [self._alert(episode, now, life)]
        if before is not None and self._labels(before) != self._labels(episode):
            alerts.append(self._alert(before, now, timedelta()))
        self._post(self._url, msgspec.json.encode(alerts))
        if episode.status == "closed":
            self._late.discard(episode.id)
        elif is_over:
            self._late.add(episode.id)

    def remind(self, episodes: Sequence[Episode]) -> None:
        for first in range(0, len(episodes), self.BATCH):
            now, some = datetime.now(UTC), episodes[first : first + self.BATCH]
            self._post(
                self._url, msgspec.json.encode([self._alert(e, now, self.LIFE) for e in some])
            )

    def _labels(self, episode: Episode) -> dict[str, str]:
        labels = {"alertname": "OddwatchEpisode", "app_id": self._app_id, "episode": episode.id}
        if episode.key_count == 1 and episode.keys:
            labels["key"] = printable(episode.keys[0])
        return labels | {"severity": episode.severity}

    def _alert(self, episode: Episode, now: datetime, life: timedelta) -> dict[str, Any]:
        return {
            "labels": self._labels(episode),
            "annotations": {"summary": printable(episode.title), "description": _reasons(episode)},
            "startsAt": min(episode.start, now),
            "endsAt": now + life,
        }


class Apprise(Receiver):
    """People read these, so an episode that has only grown is not told again."""

    BODY_CHARACTERS = 900  # PagerDuty and Teams take about 1,000

    def __init__(self, name: str, url: str, app_id: str) -> None:
        super().__init__(name, url, app_id)
        try:
            import apprise
        except ImportError:
            raise SettingsError(
                "--apprise needs the extra: pip install 'oddwatch[apprise]'"
            ) from None
        self._service: Any = apprise.Apprise.instantiate(url)
        if self._service is None:
            raise SettingsError(f"Apprise does not understand the URL of {name}.")
        self._apprise = apprise.Apprise(self._service)

    def send(self, letter: Letter, before: Episode | None, is_over: bool) -> None:
        episode = letter.episode
        if episode.status == "updated" and before and before.severity == episode.severity:
            return
        word: str = episode.severity
        kind = {"info": "info", "warning": "warning", "critical": "failure"}[word]
        if episode.status == "closed":
            word, kind = "merged" if episode.merged_into else "resolved", "success"
        if hasattr(self._service, "dedup"):  # PagerDuty, whose incident must end with the episode
            self._service.action, self._service.dedup = "map", f"{self._app_id}-{episode.id}"
        body = f"{printable(episode.title)}\n{_reasons(episode)}"[: self.BODY_CHARACTERS]
        # Apprise escapes a body for each service. It does not do so for every title.
        title = f"{self._app_id}: {word}, episode {episode.id}"
        if not self._apprise.notify(body, title, kind, body_format="text"):
            raise Undelivered("apprise could not send it")


def _reasons(episode: Episode) -> str:
    return "\n".join(
        printable(f"{' '.join(filter(None, (each.key, each.field)))}: {each.reason}")
        for each in episode.incidents[:REASONS]
    )


def make_receivers(urls: dict[str, list[str]], app_id: str) -> list[Receiver]:
    """From the URLs of each kind. They are named by their kind and their place."""
    kinds = {"alertmanager": Alertmanager, "webhook": Webhook, "apprise": Apprise}
    return [
        kinds[kind](f"{kind}-{number}", url, app_id)
        for kind, given in urls.items()
        for number, url in enumerate(dict.fromkeys(given), 1)
    ]

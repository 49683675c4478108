"""Settings of `oddwatch notify`. Any of the URLs may hold a secret, so none is ever shown."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

KINDS = ("alertmanager", "webhook", "apprise")
DEFAULT_HTTP = "127.0.0.1:9465"

_File = Annotated[str | None, Meta(description="A file of such URLs.")]


class NotifySettings(Struct, frozen=True, kw_only=True):
    alertmanager: Annotated[str, Meta(description="Alertmanagers' URLs, between spaces.")] = ""
    alertmanager_file: _File = None
    webhook: Annotated[str, Meta(description="URLs to post JSON to.")] = ""
    webhook_file: _File = None
    apprise: Annotated[str, Meta(description="Apprise URLs.")] = ""
    apprise_file: _File = None
    severity: Annotated[
        Literal["info", "warning", "critical"], Meta(description="The least that is delivered.")
    ] = "warning"

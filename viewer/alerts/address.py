"""One `--notify` address, and sending to it through Apprise.

An address usually holds a token, and Apprise's messages repeat parts of it. So none of them is shown or logged.
"""

import logging
import re
from typing import TYPE_CHECKING, NamedTuple

from viewer.errors import InputError
from viewer.model.ids import digest

if TYPE_CHECKING:
    from apprise import AppriseResult

# In other schemes, the place of the host is often taken by the token.
_SCHEME_WITH_HOST = re.compile(r"(json|form|xml|ntfy|gotify|apprise)s?://", re.IGNORECASE)


class Message(NamedTuple):
    title: str
    body: str


class Address:
    def __init__(self, url: str, number: int) -> None:
        """Makes no request. Raises `InputError` if Apprise cannot use the address."""
        # Imported here, since loading it and its plug-ins takes about a second.
        import apprise

        logging.getLogger("apprise").propagate = False
        # With a `service_timeout`, Apprise sends on pool threads, which would delay our exit. Sockets still time out.
        asset = apprise.AppriseAsset(
            app_id="Session Viewer", async_mode=False, service_timeout=0, interpret_emojis=False, image_url_mask=""
        )
        if (service := apprise.Apprise.instantiate(url, asset=asset)) is None:
            raise InputError(
                f"--notify: address {number} cannot be used: its scheme is unknown, a part of it is missing or wrong, "
                "or the service needs a package or a system that is not here"
            )
        self._apprise = apprise.Apprise(service, asset=asset)
        self.id = digest(url)
        self.max_chars: int = service.body_maxlen
        # Safe to show. A word with neither a dot nor a port may be an ntfy topic, which is a secret.
        self.name = str(service.service_name)
        if _SCHEME_WITH_HOST.match(url) and service.host and (service.port or "." in service.host):
            self.name += f" at {service.host}{f':{service.port}' if service.port else ''}"

    def send(self, message: Message) -> str | None:
        """Returns why it failed, or None."""
        result = self._apprise.notify(message.body, message.title, body_format="text")
        return None if result else _reason(result)


def _reason(result: "AppriseResult") -> str:
    logged = "\n".join(entry.message for entry in result.logs())
    if code := re.search(r"\berror=(\d{3,5})\b", logged):
        return f"it answered with error {code[1]}"
    if "connection error" in logged.lower():
        return "it could not be reached, or did not answer in time"
    return "the message was not accepted"

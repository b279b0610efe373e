"""What the frame around every page shows."""

from typing import NamedTuple
from urllib.parse import quote

from markupsafe import Markup


class Frame(NamedTuple):
    # The page's own path, which marks its link in the navigation.
    path: str
    # The session that the page is about, or an empty string.
    session_id: str
    # The sidebar's list. It is None on the home page, which lists the sessions itself.
    sessions: Markup | None
    # The names of the other machines, for filters.
    machines: list[str]

    @property
    def stream(self) -> str:
        """The stream that keeps the list current, for a page that has none of its own."""
        return f"/sessions/{quote(self.session_id)}/sidebar/stream" if self.session_id else "/sidebar/stream"

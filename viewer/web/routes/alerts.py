"""The state of the `--notify` addresses, and test messages."""

from starlette.exceptions import HTTPException

from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.alerts import AlertsJson


def alerts(context: Context) -> AlertsJson:
    """The addresses that alerts are sent to, without their tokens, and whether they work."""
    return AlertsJson.of(context.services.alerts)


def test_alert(context: Context) -> None:
    """Starts sending a test message to every address. /api/alerts has the results."""
    if not context.services.alerts.addresses:
        raise HTTPException(409, "There is no address to send to. Start the viewer with --notify.")
    context.services.alerts.send_test()


ROUTES = [Endpoint("/api/alerts", alerts), Endpoint("/api/alerts/test", test_alert, ["POST"])]

"""What tests of several areas share."""

from tests.support.formats import Say
from tests.support.mock_server import ADAPTERS, AT_ONCE, HANG_UP, MockServer, Raw, unused_url

__all__ = ["ADAPTERS", "AT_ONCE", "HANG_UP", "MockServer", "Raw", "Say", "unused_url"]

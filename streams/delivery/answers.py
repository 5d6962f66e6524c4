"""Reading a receiver's answer."""

import json
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds for which it asks to be left alone. It may give a number or a date."""
    asked = headers.get("Retry-After", "").strip()
    try:
        date = None if asked.isdecimal() else parsedate_tz(asked)
        return max(0.0, mktime_tz(date) - time.time() if date else float(int(asked)))
    except (ValueError, OverflowError):
        return 0.0


def error_code(body: bytes) -> int:
    """DingTalk and WeCom refuse with HTTP 200 and an `errcode`. Zero is success."""
    try:
        return int(json.loads(body)["errcode"])
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        return 0

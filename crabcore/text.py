"""Keeping passwords out of messages and logs."""

import re

_IN_URL = re.compile(r"(?<=://)\S*@")
_AS_PARAMETER = re.compile(r"((?:password|passwd|pwd|pw|token)=)[^\s&]+", re.IGNORECASE)


def without_passwords(text: str) -> str:
    return _AS_PARAMETER.sub(r"\1***", _IN_URL.sub("***@", text))

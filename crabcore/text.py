"""Making text safe to show: no passwords in messages, and no formulas in spreadsheets."""

import re

from crabcore.translation import Message, as_message

_IN_URL = re.compile(r"(?<=://)\S*@")
_AS_PARAMETER = re.compile(r"((?:password|passwd|pwd|pw|token)=)(?!\*\*\*[;,]?(?:\s|$))[^\s&]+", re.IGNORECASE)


def without_passwords(text: str) -> str:
    """The text with the passwords in its URLs hidden. A `Message` stays one, where that hides just as much."""
    hidden = _AS_PARAMETER.sub(r"\1***", _IN_URL.sub("***@", str(text)))
    if not isinstance(text, Message):
        return hidden
    values = {
        name: without_passwords(value) if isinstance(value, str) else value for name, value in text.values.items()
    }
    message = Message(text.template, values)
    return message if message == hidden else hidden


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def one_line(error: BaseException) -> str:
    """An error's message with no line breaks. One of our own stays a `Message`."""
    text = " ".join(str(error).split())
    message = as_message(error)
    return message if message == text else text

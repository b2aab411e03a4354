"""Turning the bytes of a person's text file into text."""

import logging

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # a file that is not text is refused by its reader, in one line


def decode_text(content: bytes) -> str:
    """Decode UTF-8, UTF-16 or GBK, as Excel, Notepad and older Windows programs save them."""
    from bs4 import UnicodeDammit  # it takes 0.1 s to import, and most commands decode nothing

    return UnicodeDammit(content, user_encodings=["utf-8", "gb18030"]).unicode_markup or ""

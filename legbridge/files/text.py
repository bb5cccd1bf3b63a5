"""Text as editors save it."""

import codecs


def decode_text(content: bytes) -> str:
    """From UTF-8 or UTF-16, or else from Windows' western code page."""
    try:
        text = content.decode("utf-16" if is_utf16(content) else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    return text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page


def is_utf16(start: bytes) -> bool:
    return start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

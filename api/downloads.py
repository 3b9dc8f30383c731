"""Files as replies. Users wrote their bytes, so a browser must never take one for a page."""

from urllib.parse import quote

from fastapi import Response

NO_SNIFF = {"X-Content-Type-Options": "nosniff"}


class Download(Response):
    media_type = "application/octet-stream"


def download(name: str, content: bytes) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], safe='')}"
    return Download(content, headers=NO_SNIFF | {"Content-Disposition": disposition})

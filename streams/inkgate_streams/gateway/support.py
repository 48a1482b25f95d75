"""Serves the support page. Its files hold no data: all of that comes from /v1, with a token."""

from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

_FILES = {
    "/support": ("support.html", "text/html"),
    "/inkgate.css": ("inkgate.css", "text/css"),
    "/support.css": ("support.css", "text/css"),
    "/support.js": ("support.js", "text/javascript"),
    "/support/elements.js": ("support/elements.js", "text/javascript"),
    "/support/gateway.js": ("support/gateway.js", "text/javascript"),
    "/support/words.js": ("support/words.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:;"
        " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
}


def add_support_page(app: web.Application) -> None:
    """Add the routes of the page's files."""
    for path, (name, content_type) in _FILES.items():
        app.router.add_get(path, _serving(name, content_type))


def _serving(name: str, content_type: str) -> Handler:
    text = (files(__package__) / "page" / name).read_text("utf-8")

    async def serve(_: web.Request) -> web.Response:
        return web.Response(text=text, content_type=content_type, headers=_HEADERS)

    return serve

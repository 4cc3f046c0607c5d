"""The browser console's files. They hold no data and need no key; the routes that they call do."""

import json
from importlib.resources import files

from fastapi import FastAPI, HTTPException, Response

from pagemill.api import console_archive, console_routes, passwords
from pagemill.export.formats import FORMATS

# Not from `mimetypes`: on Windows the registry may call a script plain text, which browsers refuse to run.
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        # With this the browser itself refuses to parse any string as HTML.
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Referrer-Policy": "no-referrer",
}


def install(app: FastAPI) -> None:
    folder = files("pagemill.api") / "console_files"
    contents = {
        file.name: file.read_bytes() for file in folder.iterdir() if _suffix(file.name) in _MEDIA_TYPES
    }
    contents["formats.js"] = _formats_module()

    async def console_file(name: str) -> Response:
        if name not in contents:
            raise HTTPException(404, "The console has no such file.")
        return Response(contents[name], headers=_HEADERS, media_type=_MEDIA_TYPES[_suffix(name)])

    async def console_page() -> Response:
        return await console_file("index.html")

    app.get("/", include_in_schema=False)(console_page)
    app.get("/console/{name}", include_in_schema=False)(console_file)
    app.include_router(console_routes.router)
    app.include_router(console_archive.router)
    app.include_router(passwords.router)


def _formats_module() -> bytes:
    titles = {name: format.title for name, format in FORMATS.items()}
    per_page = [name for name, format in FORMATS.items() if format.per_page]
    tables = {"FORMATS": titles, "PER_PAGE": per_page}
    return "".join(f"export const {name} = {json.dumps(table)};\n" for name, table in tables.items()).encode()


def _suffix(name: str) -> str:
    return name.rpartition(".")[2]

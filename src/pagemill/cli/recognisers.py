"""`pagemill models add` and `export`, and the recognisers in `models list`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pagemill.cli import options as opt
from pagemill.cli.printing import say, show
from pagemill.engine.published_recognisers import PUBLISHED_RECOGNISERS
from pagemill.errors import StartError, UsageError
from pagemill.recognisers import FILE_SUFFIX, GENERAL, built_in, check_new_name
from pagemill.settings import Settings, load_settings

if TYPE_CHECKING:
    from pagemill.recogniser_reports import RecogniserInfo


def add(
    name: Annotated[str, Argument(metavar="NAME", help="What to call it. A name in use gets a new version.")],
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="A file from `models export`; or a PP-OCR recogniser: a folder, a hub repository "
            "(OWNER/NAME or OWNER/NAME@REVISION), or a name that `models list` offers.",
        ),
    ],
    offline: opt.Offline = None,
    home: opt.Home = None,
) -> None:
    """Put a recogniser into the store, for --recogniser."""
    from pagemill.db import recognisers
    from pagemill.db.database import Store
    from pagemill.engine import recogniser_file
    from pagemill.engine.recogniser_sources import recogniser_from

    check_new_name(name)
    settings = load_settings(home=home, offline=offline)
    content = recogniser_from(source, offline=settings.offline)
    added = recogniser_file.load(content)
    is_network = isinstance(added, recogniser_file.Network)
    with Store.open(settings) as store:
        pin = recognisers.save(store, name, content, "network" if is_network else "head", added.facts)
    if isinstance(added, recogniser_file.Network) and not added.rewritable:
        show("pagemill's rewrites do not fit its graph, so it runs as published.")
    show(f"Added as {pin} (SHA-256 {pin.sha256[:12]}). Read with it: --recogniser {name}")


def export(
    name: Annotated[str, Argument(metavar="NAME", help="A recogniser, or one version as NAME@2.")],
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="Where to write it.", show_default=f"NAME{FILE_SUFFIX}"
        ),
    ] = None,
    home: opt.Home = None,
) -> None:
    """Write a recogniser to a file that `models add` takes, and print its path."""
    from pagemill.db import recognisers
    from pagemill.db.database import Store

    if name == GENERAL:
        raise UsageError(f"{GENERAL} stands for the profile's own recogniser, which `models pull` fetches.")
    with Store.open(load_settings(home=home)) as store:
        content = recognisers.content(store, recognisers.resolve(store, name))
    file = output / (name + FILE_SUFFIX) if output and output.is_dir() else output or Path(name + FILE_SUFFIX)
    try:
        if file.exists() and not _holds_recogniser(file):
            raise UsageError(f"{file} exists and is no recogniser. Choose another file with --output.")
        file.write_bytes(content)
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.") from None
    show(str(file))


def _holds_recogniser(file: Path) -> bool:
    """Or nothing, as a temporary file does."""
    with file.open("rb") as stream:
        start = stream.read(64)
    return not start or b'"pagemill"' in start


def require(settings: Settings, reference: str | None) -> None:
    """Refuse an unknown name before anything is started."""
    from pagemill.db import recognisers
    from pagemill.db.database import Store

    if reference and not built_in(reference):
        with Store.open(settings) as store:
            recognisers.resolve(store, reference)


def listing(settings: Settings) -> Iterator[str]:
    from pagemill.db import recognisers
    from pagemill.db.database import Store

    found = recognisers.listing(None)
    try:
        if Store.exists(settings):
            with Store.open(settings) as store:
                found = recognisers.listing(store)
    except StartError as error:
        say(f"The store's recognisers are left out. {error}")
    yield "Recognisers, for --recogniser:"
    names = [info.name + f"@{info.version}" * bool(info.version) for info in found]
    width = max(map(len, names)) + 2
    for name, info in zip(names, found, strict=True):
        yield f"  {name:<{width}}{info.size / 1e6:6.2f} MB  {info.sha256[:12]}  {_origin(info)}"
    yield "On the hub, for `pagemill models add NAME SOURCE`:"
    for name, (reads, model) in PUBLISHED_RECOGNISERS.items():
        yield f"  {name:<12}{model.graph.size / 1e6:6.2f} MB  {reads} (not run)"


def _origin(info: "RecogniserInfo") -> str:
    facts = info.facts
    if info.created_at is None:
        return "comes with pagemill"
    if facts.keys() >= {"lines", "cer_before", "cer_after"}:
        errors = f"held-out errors {facts['cer_before']} % before, {facts['cer_after']} % after"
        return f"{info.created_at[:10]}, trained on {facts['lines']} lines; {errors}"
    return f"{info.created_at[:10]}, from {facts.get('source', 'a file')}"

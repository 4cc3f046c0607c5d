"""Refusing a request for a language that nothing can read."""

from pagemill.db import fleet
from pagemill.db.database import Store
from pagemill.language_data import INSTALL_EXTRA, LanguageData, MissingLanguageError
from pagemill.languages import parse_languages, requiring_data
from pagemill.recognisers import built_in
from pagemill.request import JobRequest
from pagemill.settings import Settings


def check_machine(settings: Settings, request: JobRequest) -> None:
    """For a command that reads the pages here."""
    LanguageData.find(settings.tessdata_dir).require(_needed(request))


def check_workers(store: Store, settings: Settings, request: JobRequest) -> None:
    """Any worker may get a page, so each must have the data. One that starts later fails such pages."""
    wanted = requiring_data(_needed(request))
    for role in fleet.alive(store, settings.lease_seconds) if wanted else ():
        lacking = [language for language in wanted if language.data not in role.language_data.split()]
        if role.kind == "worker" and lacking:
            extra = "" if role.language_data else f"{INSTALL_EXTRA}, and "
            raise MissingLanguageError(
                f"The worker on {role.host} has no data for {', '.join(each.code for each in lacking)}. "
                f"Run there: {extra}apt install {' '.join(each.package for each in lacking)}"
            )


def _needed(request: JobRequest) -> tuple[str, ...]:
    has_own_recogniser = request.recogniser is not None and not built_in(request.recogniser)
    return () if has_own_recogniser else parse_languages(request.language or ())

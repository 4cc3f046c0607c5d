"""`pagemill models`: fetch, verify and list the pinned models, and the recognisers."""

from pathlib import Path
from typing import Annotated

import typer

from pagemill.cli import options as opt
from pagemill.cli import recognisers
from pagemill.cli.help import Command, Group
from pagemill.cli.printing import show
from pagemill.engine.registry import (
    ensure_models,
    ensure_structure_models,
    file_state,
    model_folder,
    pull_models,
)
from pagemill.errors import UsageError
from pagemill.profiles import PROFILES, STRUCTURE_MODELS, UNTESTED_STRUCTURES, ModelSpec, Profile, Structure
from pagemill.settings import Settings, load_settings

app = typer.Typer(
    cls=Group, help="Fetch, verify and list the models; add and export recognisers.", no_args_is_help=True
)

ModelFolder = Annotated[Path | None, typer.Option("--models", metavar="FOLDER", help="The model folder.")]
Profiles = Annotated[
    list[str] | None,
    typer.Option(
        "--profile", metavar="NAME", help="A profile, or 'all'; may be repeated. Default: the configured one."
    ),
]
Tier = Annotated[Structure, typer.Option("--structure", help="Also the models that this structure needs.")]


@app.command(cls=Command)
def pull(
    profile: Profiles = None,
    structure: Tier = "geometry",
    models: ModelFolder = None,
    offline: Annotated[bool, typer.Option("--offline", help="Fail instead of downloading.")] = False,
) -> None:
    """Download missing model files and replace damaged ones."""
    settings = load_settings(model_dir=models, offline=offline or None)
    folder = model_folder(settings.model_dir)
    for chosen in _profiles(profile, settings):
        pull_models(chosen, folder, offline=settings.offline, structure=structure)
        show(f"{chosen.name}: ready in {folder}")


@app.command(cls=Command)
def verify(profile: Profiles = None, structure: Tier = "geometry", models: ModelFolder = None) -> None:
    """Check a profile's files, and any others that are present, against their hashes. Downloads nothing."""
    settings = load_settings(model_dir=models)
    folder = model_folder(settings.model_dir)
    required = _profiles(profile, settings)
    damaged = []
    for model, users in _users().items():
        state = model_state(folder, model)
        if state != "missing" or any(user in required for user in users):
            show(f"{model.name}: {state}")
        if state == "damaged":
            damaged.append(users[0])
    others = []
    for model in structure_users():
        if (state := model_state(folder, model)) != "missing" or model in STRUCTURE_MODELS[structure]:
            show(f"{model.name}: {state}")
            if state != "ok":
                others.append(model)
    for chosen in damaged + required:
        ensure_models(chosen, folder, offline=True)
    ensure_structure_models(others, folder, offline=True)


@app.command("list", cls=Command)
def list_models(models: ModelFolder = None, home: opt.Home = None) -> None:
    """Show every model, its size, its state and what uses it; then the recognisers."""
    settings = load_settings(model_dir=models, home=home)
    folder = model_folder(settings.model_dir)
    show(f"Folder: {folder}")
    uses = {
        model: ", ".join(user.name if user.tested else f"{user.name} (not run)" for user in users)
        for model, users in _users().items()
    } | {model: f"--structure {tiers}" for model, tiers in structure_users().items()}
    width = max(len(model.name) for model in uses) + 2
    for model, names in uses.items():
        megabytes = sum(file.size for file in model.files) / 1e6
        show(f"{model.name:<{width}}{megabytes:5.1f} MB  {model_state(folder, model):<9}{names}")
    for line in recognisers.listing(settings):
        show(line)


app.command(cls=Command)(recognisers.add)
app.command(cls=Command)(recognisers.export)


def model_state(folder: Path, model: ModelSpec) -> str:
    states = {file_state(folder, model, file) for file in model.files}
    return next(state for state in ("damaged", "missing", "ok") if state in states)


def structure_users() -> dict[ModelSpec, str]:
    """Each structure model, and the tiers that need it."""
    users: dict[ModelSpec, list[str]] = {}
    for name, models in STRUCTURE_MODELS.items():
        for model in models:
            users.setdefault(model, []).append(f"{name} (not run)" if name in UNTESTED_STRUCTURES else name)
    return {model: ", ".join(names) for model, names in users.items()}


def _users() -> dict[ModelSpec, list[Profile]]:
    users: dict[ModelSpec, list[Profile]] = {}
    for profile in PROFILES.values():
        for model in profile.models:
            users.setdefault(model, []).append(profile)
    return users


def _profiles(given: list[str] | None, settings: Settings) -> list[Profile]:
    names = [name.strip() for item in given or [settings.profile] for name in item.split(",")]
    if unknown := [name for name in names if name not in (*PROFILES, "all")]:
        raise UsageError(f"There is no profile {unknown[0]!r}. Choose from: {', '.join(PROFILES)}, all.")
    return [profile for name, profile in PROFILES.items() if name in names or "all" in names]

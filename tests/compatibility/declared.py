"""The promises that the code declares: commands, routes, settings and Python names. Each is one line.

A line that begins with REQUIRES is a demand on the caller. Those may be dropped, but never added.
"""

import dataclasses
import dis
import inspect
import json
import pkgutil
import subprocess
import sys
import typing

import typer

from pagemill.cli import app
from pagemill.settings import Settings
from pagemill.settings.ingest import IngestEntry

REQUIRES = "requires "


def declared(python_names):
    return {
        *_command("pagemill", typer.main.get_command(app)),
        *_routes(),
        *(f"setting {name}" for name in Settings.model_fields),
        *(f"ingest key {name}" for name in IngestEntry.model_fields),
        *(line for name in python_names for line in _python(name)),
    }


def _command(name, command):
    owner = f"command {name}"
    yield owner
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    for parameter in command.params:
        is_argument = parameter in arguments
        spellings = [*parameter.opts, *parameter.secondary_opts]
        for spelling in [f"argument {arguments.index(parameter) + 1}"] if is_argument else spellings:
            yield f"{owner}: {spelling}"
            yield from (f"{owner}: {spelling} takes {c}" for c in parameter.type_descriptor.choices or ())
            if parameter.required:
                yield f"{REQUIRES}{owner}: {spelling}"
            if parameter.multiple or parameter.nargs == -1:
                yield f"{owner}: {spelling} repeats"
            if parameter.envvar:
                yield f"{owner}: {spelling} reads {parameter.envvar}"
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", subcommand)


def _routes():
    printed = subprocess.run([sys.executable, "-m", "pagemill.api.app"], capture_output=True, check=True)
    description = json.loads(printed.stdout)
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            owner = f"route {method.upper()} {path}"
            yield owner
            yield f"{owner}: operation {operation['operationId']}"
            yield from (f"{owner}: status {s}" for s in operation["responses"] if s.startswith("2"))
            yield from (f"{owner}: body {t}" for t in operation.get("requestBody", {}).get("content", ()))
            for parameter in operation.get("parameters", ()):
                line = f"{owner}: {parameter['in']} {parameter['name']}"
                yield line
                yield from (f"{line} takes {value}" for value in _choices(parameter["schema"]))
                if parameter["required"]:
                    yield REQUIRES + line
    for name, schema in description["components"]["schemas"].items():
        yield f"schema {name}"
        for field, shape in schema.get("properties", {}).items():
            yield f"schema {name}: {field}"
            yield from (f"schema {name}: {field} takes {value}" for value in _choices(shape))
        if name in ("JobRequest", "Retry"):
            yield from (f"{REQUIRES}schema {name}: {field}" for field in schema.get("required", ()))


def _choices(schema):
    yield from schema.get("enum", ())
    for inner in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from _choices(inner)


def _python(name):
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return
    owner = f"python {name}"
    yield owner
    if typing.get_origin(found) is typing.Literal:
        yield from (f"{owner}: value {value}" for value in typing.get_args(found))
    elif inspect.isclass(found):
        yield from _class(owner, found)
    elif inspect.isfunction(found):
        yield from _parameters(owner, found)


def _class(owner, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("pagemill")]
    if issubclass(cls, Exception):
        yield from (f"{owner}: is caught as {base.__name__}" for base in ours[1:])
    yield from (f"{REQUIRES}{owner}: override {m}" for m in getattr(cls, "__abstractmethods__", ()))
    constructor = vars(cls).get("__init__")
    has_arguments = inspect.isfunction(constructor) or hasattr(cls, "_fields")
    if has_arguments and not getattr(cls, "_is_protocol", False):
        yield from _parameters(owner, cls)
    members = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    if inspect.isfunction(constructor) and not dataclasses.is_dataclass(cls):
        members |= {step.argval for step in dis.get_instructions(constructor) if step.opname == "STORE_ATTR"}
    for member in members - {"model_config"}:
        if not member.startswith("_"):
            yield f"{owner}.{member}"
            if inspect.isroutine(method := getattr(cls, member, None)) and hasattr(method, "__code__"):
                yield from _parameters(f"{owner}.{member}", method)


def _parameters(owner, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{owner}: any {parameter.kind.description} argument"
            continue
        yield f"{owner}: argument {parameter.name}"
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{owner}: argument {parameter.name} at {position}"
        if parameter.default is parameter.empty:
            yield f"{REQUIRES}{owner}: argument {parameter.name}"

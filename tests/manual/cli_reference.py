"""Prints docs/cli.md from the commands themselves."""

import typer

from pagemill.cli import app

HEAD = """# Command line

<!-- Generated: python -m tests.manual.cli_reference > docs/cli.md -->

`pagemill COMMAND --help` prints the same. [Errors](errors.md#exit-codes) has the exit codes, and a flag
overrides the [setting](settings.md) of its name. These options go before the command:
"""


def _cell(parameter):
    if parameter.param_type_name == "argument":
        return _argument(parameter)
    choices = parameter.type_descriptor.choices
    value = "" if parameter.is_flag else "\\|".join(choices) if choices else parameter.metavar
    return f"`{', '.join([*parameter.opts, *parameter.secondary_opts])} {value}".rstrip() + "`"


def _argument(parameter):
    name = (parameter.metavar or parameter.name.upper()) + "..." * (parameter.nargs == -1)
    return f"`{name}`" if parameter.required else f"`[{name}]`"


def _default(parameter):
    if parameter.required:
        return "required"
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    return (
        "" if parameter.default in (None, False) else "on" if parameter.default is True else parameter.default
    )


def _table(command):
    yield from ("| Argument or option | Default | Meaning |", "|---|---|---|")
    for parameter in command.params:
        variable = f" Also `{parameter.envvar}`." if parameter.envvar else ""
        yield f"| {_cell(parameter)} | {_default(parameter)} | {parameter.help}{variable} |"


def _commands(name, group):
    for word, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(f"{name} {word}", command)
        else:
            yield from ("", f"## {name} {word}", "", command.help, "", *_table(command))


def reference():
    root = typer.main.get_command(app)
    return "\n".join([HEAD, *_table(root), *_commands("pagemill", root)]) + "\n"


if __name__ == "__main__":
    print(reference(), end="")

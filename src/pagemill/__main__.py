"""Where the `pagemill` command starts."""

import atexit
import gc


def main() -> None:
    # Imports make many objects and no garbage. Collecting among them is a third of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from pagemill import cli

    cli.main()


if __name__ == "__main__":
    main()

"""Where the `pagemill` command starts."""

import atexit
import gc
import os
import signal
import sys

_INTERRUPTED = 130


def main() -> None:
    """Run the command. Unless it handles Ctrl-C itself, Ctrl-C ends it with one line and code 130."""
    interrupted = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal interrupted
        interrupted = True
        # A second Ctrl-C does not wait for the clean-up.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        sys.unraisablehook = _exit_if_interrupt_is_lost
        os.write(2, b"Interrupted.\n")
        raise KeyboardInterrupt

    try:
        # A shell starts a background job with the signal ignored.
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            signal.signal(signal.SIGINT, interrupt)
        # Imports make many objects and no garbage. Collecting them is a third of a short command's time.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        from pagemill import cli

        cli.main()
    except BaseException:
        # Of any class: a library that is being imported may turn KeyboardInterrupt into another error.
        if not interrupted:
            raise
        sys.exit(_INTERRUPTED)


def _exit_if_interrupt_is_lost(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python would print a KeyboardInterrupt that is raised in a finalizer, and carry on.

    Other errors here come from the finalizers of half-imported modules, and are not worth showing.
    """
    if unraisable.exc_type is KeyboardInterrupt:
        os._exit(_INTERRUPTED)


if __name__ == "__main__":
    main()

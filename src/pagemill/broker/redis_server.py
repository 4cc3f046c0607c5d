"""The child process that runs a private Redis, and takes it along when it ends."""

import os
import subprocess
import sys
import threading

from pagemill.processes.child import Parent, die_with_parent


def serve(parent: Parent, program: str, folder: str, port: int, password: str) -> None:
    """Runs until the server ends or the parent sends anything."""
    # Through stdin, which keeps the password out of the process list.
    config = f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\nappendonly no\n'
    server = subprocess.Popen(
        [program, "-"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        cwd=folder,
        preexec_fn=die_with_parent if sys.platform == "linux" else None,
    )
    parent.on_orphaned = server.kill

    def outlast() -> None:
        server.communicate(config.encode())
        os._exit(0)

    watcher = threading.Thread(target=outlast)
    watcher.start()
    parent.receive()
    server.kill()
    watcher.join()

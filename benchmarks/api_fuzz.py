"""Have schemathesis look for server errors, and for answers that api/openapi.json does not describe.

python -m benchmarks.api_fuzz [--examples 50] [--postgres]
"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.api_system import KEY, running
from pagemill import Client
from tests.support.system import ROOT, write_scan

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def fuzz(url, key, folder, *, examples, phases, seed=None):
    """Against the server at `url` alone, which must allow no URL root and no outside webhook host."""
    with Client(url, key) as client:
        job = client.wait(client.submit(write_scan(folder / "seed.tif", "One", "Two")))
    command = [Path(sys.executable).with_name("schemathesis"), "run", ROOT / "api" / "openapi.json"]
    command += ["--url", url, "--header", f"Authorization: Bearer {key}", "--checks", CHECKS]
    command += ["--phases", phases, "--max-examples", str(examples), "--generation-database", "none"]
    command += ["--suppress-health-check", "all", "--no-color", "--max-redirects", "0"]
    command += [] if seed is None else ["--seed", str(seed)]
    # A wait, and the event stream of a paused job, would only hold the run up.
    (folder / "schemathesis.toml").write_text(
        '[parameters]\n"query.wait" = 0\n[[operations]]\ninclude-operation-id = "follow_job"\n'
        f'parameters = {{ job_id = "{job.id}" }}\nphases.stateful.enabled = false\n'
    )
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=50)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with running(postgres=options.postgres) as system:
        phases = "coverage,fuzzing,stateful"
        done = fuzz(system.url, KEY, system.folder, examples=options.examples, phases=phases)
        print(done.stdout + done.stderr)
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()

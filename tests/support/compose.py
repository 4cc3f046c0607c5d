"""docker-compose.yml as Compose itself resolves it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.support.needs import require

ROOT = Path(__file__).parents[2]
SECRETS = {
    "REDIS_PASSWORD": "redissecret",
    "POSTGRES_PASSWORD": "postgressecret",
    "API_KEY": "apisecret",
    "DASHBOARD_PASSWORD": "dashboardsecret",
}


def compose_config(folder, **variables):
    """With the example's variables, the ones that it leaves empty filled in."""
    program = require(shutil.which("docker-compose"), "docker-compose")
    env = SECRETS | {"INPUT_DIR": str(folder / "in"), "OUTPUT_DIR": str(folder / "out")} | variables
    env |= {"PATH": os.environ["PATH"], "HOME": str(folder)}
    command = [program, "--env-file", "infra/env.example", "config", "--format", "json"]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)

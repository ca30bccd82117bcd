"""Real processes under `ulimit`, which needs no privileges.

Past the cap on memory an allocation fails, and past the cap on CPU time the process is killed. Neither ends
with exit code 2, so a refusal shows that both held. CPU time does not grow with the machine's load.
"""

import os
import subprocess
import sys


def under(mib=1024, seconds=30):
    """Put it before a command. Threads' stacks and BLAS buffers count, so they are kept small and few."""
    two_cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    limits = f"ulimit -c 0; ulimit -s 2048; ulimit -d {mib * 1024}; ulimit -t {seconds}"
    script = f'{limits}; export OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1; exec "$@"'
    return ["taskset", "-c", two_cores, "sh", "-c", script, "sh"]


def python(*arguments, **caps):
    command = [*under(**caps), sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def succeeded(*arguments, **caps):
    ended = python("-m", "fedmosaic", *arguments, **{"seconds": 300} | caps)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def refusal(*arguments, **caps):
    """The one line that a command says, which must end with exit code 2."""
    ended = python("-m", "fedmosaic", *arguments, **caps)
    assert (ended.returncode, ended.stdout) == (2, ""), ended.stderr
    (message,) = ended.stderr.splitlines()
    assert message.startswith("Error: ")
    assert len(message) < 500
    return message

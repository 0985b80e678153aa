"""Reading a finding's fix, and fixing files."""

import json
import random
import re
import shlex
import subprocess
from pathlib import Path

import yaml

from auditor.advise.audit import Options
from auditor.advise.fix import rehearse_fixes
from auditor.inventory.sources.deployed.reading import Rendering
from auditor.inventory.sources.files import read_files
from auditor.scan.judge import Judge
from tests.support import randomized
from tests.support.objects import VERSIONS, listed, node, stored, workload
from tests.support.run import NOW, config_of, write
from tests.support.styles import written
from tools.install import BIN


def commands(fix):
    return [line for line in fix.splitlines() if not line.startswith("#")]


def patched(obj, fix):
    """The pod spec that the fix's patch makes of this workload, by kubectl and with no server."""
    words = shlex.split([line for line in commands(fix) if " patch " in line][-1])
    local = ["patch", "--local", "--filename=-", "--output=json", "--type=json"]
    done = subprocess.run(
        [BIN / "kubectl", *local, "-p", words[words.index("-p") + 1]],
        input=json.dumps(obj),
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)["spec"]["template"]["spec"]


def yaml_after(fix, words):
    """The YAML in the comments that follow the line with these words."""
    block = re.search(rf"{words}.*\n((#   .*(\n|$))+)", fix)[1]
    return yaml.safe_load(re.sub(r"(?m)^#   ", "", block))


def rehearsed(*paths, config=None):
    """What `fix` would do, in this process."""
    rendering = Rendering()

    def read(changed):
        return read_files(paths, changed=changed, rendering=rendering)

    with Judge(config_of(config), Options()) as judge, rendering.stage:
        return rehearse_fixes(judge, read, rendering, None, NOW, Options())


def random_manifests(seed):
    """Writes nodes.json and some manifests. Gives the config, the nodes and the files."""
    rng = random.Random(seed)
    pools = [randomized.satisfiable_pool(rng, name) for name in ("one", "two")]
    nodes = [randomized.node_for(rng, f"n{number}", pools, number) for number in range(8)]
    write("nodes.json", listed([*map(stored, nodes), stored(node("spare"))]))
    files = []
    for number in range(10):
        made = [
            workload(rng.choice([*VERSIONS]), f"w{number}-{n}", namespace=namespace, **settings)
            for n in range(3)
            for namespace in [rng.choice(randomized.NAMESPACES)]
            for settings in [randomized.pod_settings(rng, pools, nodes)]
        ]
        files.append(Path(write(f"k8s/{number}.yaml", written(rng, made))))
    return {"pools": pools}, [*nodes, node("spare")], files

"""The same objects, in the many ways in which people write and save them."""

import json

import yaml

COMMENT = "# kept: ünïcode, 'quotes' and a \U0001f512"


class _Indented(yaml.SafeDumper):
    def increase_indent(self, flow=False, indentless=False):
        return super().increase_indent(flow, False)


def written(rng, objects):
    """The bytes of one file."""
    objects = json.loads(json.dumps(objects))  # without shared parts, which would become aliases
    if rng.random() < 0.25:
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        text = json.dumps(listed, indent=rng.choice([None, 2, "\t"])) + "\n"
    else:
        text = "---\n".join(_commented(rng, _yaml(rng, obj)) for obj in objects)
    text = text.rstrip("\n") if rng.random() < 0.3 else text
    encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])
    return text.replace("\n", rng.choice(["\n", "\r\n"])).encode(encoding)


def _yaml(rng, obj):
    return yaml.dump(
        obj,
        Dumper=rng.choice([yaml.SafeDumper, _Indented]),
        default_flow_style=rng.choice([False, False, None, True]),
        indent=rng.choice([2, 4]),
        sort_keys=rng.random() < 0.5,
        width=rng.choice([60, 10_000]),
    )


def _commented(rng, text):
    lines = text.splitlines(keepends=True)
    return "".join(f"{' ' * rng.randrange(9)}{COMMENT}\n" * (rng.random() < 0.1) + x for x in lines)

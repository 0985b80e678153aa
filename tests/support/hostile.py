"""A report in which every name, label and reason tries to be more than text."""

from tests.support.objects import BLANKET, GUARD, RESTRICTED, node, pod
from tests.support.run import scan

SECRET = "hunter2-do-not-print"
TEXTS = [
    "</script><script>document.title='owned'</script>",
    '"><img src=x onerror="document.title=\'owned\'">',
    "=1+1",
    " @SUM(A1);=2+2\n-3",
    "[x](https://evil.example) @team | `a`",
    "\x1b[2J\x00\u202eevil]]>",
    "{{ 7 * 7 }}",
    "日本語" * 60,
    "x" * 253,
]


def hostile_report():
    objects = []
    for text in TEXTS:
        made = pod(text, text, [BLANKET, GUARD, {"key": text}], {"note": SECRET}, namespace=text)
        made["metadata"]["annotations"] = {
            "kubectl.kubernetes.io/last-applied-configuration": SECRET
        }
        made["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": SECRET}]
        objects += [made, node(text, RESTRICTED, [GUARD | {"value": text}])]
    exemptions = [
        {"rules": ["blanket-toleration"], "namespace": "*", "name": text, "reason": text}
        for text in TEXTS[:5]
    ]
    return scan(*objects, config={"exemptions": exemptions}, cluster=TEXTS[1])

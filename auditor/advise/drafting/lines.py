"""Writing a draft. Whatever came from the cluster stays text, in values and in comments."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import TextWrapper

from auditor.advise.drafting import suggestions
from auditor.advise.drafting.entries import DraftedApproval, DraftedExemption, DraftedPool, Item
from auditor.advise.drafting.unguarded import Unguarded
from auditor.kube import selectors
from auditor.kube.selectors import Selector
from auditor.util.columns import WIDTH
from auditor.util.words import printable
from auditor.util.yamlout import inline

_SLOW = "The pools have so many nodes that the default, pinning: pool, would slow every new pod."
_PINNING = {
    "marked": f"{_SLOW} Give `admission` this server's --kube-version.",
    "cluster": f"REVIEW: {_SLOW} This refuses nodeName on every node. With mutating admission "
    "policies, use marked.",
}


def comments(remarks: Iterable[str], indent: int = 0) -> Iterator[str]:
    """A name is never split over two lines, so that it can be searched for."""
    lead = " " * indent + "# "
    wrapper = TextWrapper(WIDTH, lead, lead, break_long_words=False, break_on_hyphens=False)
    for remark in remarks:
        yield from wrapper.wrap(printable(remark))


def pools(
    drafts: Sequence[DraftedPool],
    approvals: Mapping[str, Sequence[DraftedApproval]],
    confinement: suggestions.Confinement | None = None,
    kept_off: suggestions.KeptOff | None = None,
) -> Iterator[str]:
    yield "pools:" if drafts else "pools: []"
    for number, draft in enumerate(drafts):
        pool = draft.pool
        yield from [""] if number else []
        yield from comments(draft.remarks, 2)
        yield f"  - name: {inline(pool.name)}"
        if pool.for_each:
            yield f"    forEach: {inline(pool.for_each)}"
        yield from _selector("nodeSelector", pool.tenants if pool.for_each else pool.node_selector)
        yield from _list("taints", list(map(str, pool.taints)))
        if pool.allow_empty:
            yield "    allowEmpty: true"
        yield from _selector("podSelector", pool.pod_selector)
        yield from _marked(
            "serviceAccounts" if pool.service_accounts else "namespaces", draft.grants
        )
        if suggested := confinement and confinement.suggestion(pool):
            yield from comments([suggested[0], f"confine: {inline(suggested[1])}"], 4)
        if agents := kept_off and kept_off.of(pool):
            yield from comments([suggestions.AGENTS], 4)
            yield f"    # agents: {inline(agents)}"
        if pool.name in approvals:
            yield from _access(approvals[pool.name])
        else:
            yield from comments([suggestions.ACCESS], 4)


def _access(drafts: Sequence[DraftedApproval]) -> Iterator[str]:
    yield "    access:" if drafts else "    access: []"
    for draft in drafts:
        approval = draft.approval
        named = {
            "user": approval.user,
            "group": approval.group,
            "serviceAccount": approval.service_account,
        }
        yield from comments([f"REVIEW: {draft.why}"], 6)
        yield from (f"      - {key}: {inline(name)}" for key, name in named.items() if name)
        yield f"        routes: {inline(list(approval.routes))}"
        yield f"        reason: {inline(approval.reason)}"


def taints(found: Unguarded) -> Iterator[str]:
    if found.open or found.transient:
        yield from ("", "taints:")
        yield from _marked("open", list(found.open.values()), 2)
        yield from _marked("transient", list(found.transient.values()), 2)


def exemptions(drafts: Sequence[DraftedExemption]) -> Iterator[str]:
    yield ""
    yield "# Node agents. Those in kube-system are exempt already, through systemExemption."
    yield "exemptions:" if drafts else "exemptions: []"
    for draft in drafts:
        exemption = draft.exemption
        yield from comments([f"REVIEW: {draft.why}"], 2)
        yield f"  - rules: {inline(list(exemption.rules))}"
        fields = {
            "namespace": exemption.namespace,
            "kind": exemption.kind,
            "name": exemption.name,
            "serviceAccount": exemption.service_account,
        }
        yield from (f"    {key}: {inline(value)}" for key, value in fields.items() if value)
        yield from _list("pools", exemption.pools)
        yield f"    reason: {inline(exemption.reason)}"


def admission(hints: Sequence[str], pinning: str) -> Iterator[str]:
    if hints or pinning != "pool":
        yield from ("", "admission:")
    if pinning != "pool":
        yield from (*comments([_PINNING[pinning]], 2), f"  pinning: {pinning}")
    if hints:
        yield from (*comments(hints, 2), "  controllers: []")


def _selector(key: str, selector: Selector) -> Iterator[str]:
    labels, rest = selectors.split(selector)
    if labels:
        yield f"    {key}: {inline({'matchLabels': labels})}"
    elif len(rest) == 1:
        yield f"    {key}: {inline({'matchExpressions': [rest[0].to_json()]})}"
    elif rest:
        yield from (f"    {key}:", "      matchExpressions:")
        yield from (f"        - {inline(requirement.to_json())}" for requirement in rest)


def _list(key: str, texts: Sequence[str], indent: int = 4) -> list[str]:
    margin = " " * indent
    if len(line := f"{margin}{key}: {inline(list(texts))}") <= WIDTH:
        return [line] if texts else []
    return [f"{margin}{key}:", *(f"{margin}  - {inline(text)}" for text in texts)]


def _marked(key: str, items: Sequence[Item], indent: int = 4) -> Iterator[str]:
    """The marks stand above a list that fits on one line, and else each above its item."""
    written = _list(key, [item.text for item in items], indent)
    marks = [f"REVIEW: {item.why}" for item in items]
    if len(written) <= 1:
        yield from (*comments(marks, indent), *written)
        return
    yield written[0]
    for mark, line in zip(marks, written[1:], strict=True):
        yield from (*comments([mark], indent + 2), line)

"""The rules that the config, the admission policies or a report treat in a way of their own.

No verdict depends on these names. Each rule's METADATA says which claim it bears on.
"""

ACCESS_RULE = "unapproved-access"
AGENT_RULE = "agent-missing"
BLANKET_RULE = "blanket-toleration"
BLOCKED_RULE = "workload-blocked"
CONFINE_RULE = "pod-not-confined"
EMPTY_RULE = "pool-empty"
ENFORCEMENT_RULE = "admission-not-enforced"
INVALID_TOLERATION_RULE = "invalid-toleration"
LABEL_RULE = "node-missing-label"
POD_RULE = "unauthorized-pod"
TAINT_RULE = "node-missing-taint"
TOLERATION_RULE = "unauthorized-toleration"
# An exemption from one of these lets a workload into a pool. No other does.
ENTRY_RULES = POD_RULE, TOLERATION_RULE

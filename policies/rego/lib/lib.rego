# METADATA
# description: What the rules share. Every input field is always present.
package taint_auditor.lib

hard_effects := {"NoSchedule", "NoExecute"}

# The one shape of a built-in finding. `more` may set pool, severity and route.
finding(message, evidence, fix, more) := object.union(
	{"message": message, "evidence": sort(evidence), "fix": fix},
	more,
)

selects(selector, labels) if {
	every requirement in selector {
		meets(requirement, object.get(labels, requirement.key, null))
	}
}

meets(requirement, value) if {
	requirement.operator == "In"
	value in requirement.values
}

meets(requirement, value) if {
	requirement.operator == "NotIn"
	not value in requirement.values
}

meets(requirement, value) if {
	requirement.operator == "Exists"
	value != null
}

meets(requirement, null) if requirement.operator == "DoesNotExist"

in_pool(node, pool) if selects(pool.nodeSelector, node.relevantLabels)

# The pods on a node that has a pool's taints, and lacks its label, count as inside.
hosts_for(node, pool) if in_pool(node, pool)

hosts_for(node, pool) if pool.name in node.unlabelledIn

authorized(pod, pool) if {
	selects(pool.podSelector, pod.relevantLabels)
	pool.name in pod.namespaceAllowedBy
	pool.name in pod.accountAllowedBy
	not pool.name in pod.unknownTo
}

# Nothing that is known rules the pod out, and the pool also goes by something that is not known.
undecided(pod, pool) if {
	pool.name in pod.unknownTo
	pool.name in pod.namespaceAllowedBy
	pool.name in pod.accountAllowedBy
}

unauthorized(pod, pool) if {
	not authorized(pod, pool)
	not undecided(pod, pool)
}

terminated(pod) if pod.state in {"finished", "rejected"}

matches(toleration, taint) if {
	toleration.key in {"", taint.key}
	toleration.effect in {"", taint.effect}
	value_matches(toleration, taint)
}

value_matches(toleration, _) if toleration.operator == "Exists"

value_matches(toleration, taint) if {
	toleration.operator == "Equal"
	toleration.value == taint.value
}

value_matches(toleration, taint) if {
	toleration.operator == "Gt"
	comparable(toleration, taint)
	taint.number > toleration.number
}

value_matches(toleration, taint) if {
	toleration.operator == "Lt"
	comparable(toleration, taint)
	taint.number < toleration.number
}

# A comparison holds for many of a family's values, so it counts as holding for all.
value_matches(toleration, taint) if {
	toleration.operator in {"Gt", "Lt"}
	contains(taint.value, "{value}")
}

comparable(toleration, taint) if {
	toleration.number != null
	taint.number != null
}

# The pod's tolerations that match at least one of the taints.
matching(pod, taints) := {toleration |
	some toleration in pod.relevantTolerations
	some taint in taints
	matches(toleration, taint)
}

untolerated(pod, taints) := {taint |
	some taint in taints
	count(matching(pod, [taint])) == 0
}

tolerated(pod, taints) := {taint |
	some taint in taints
	some toleration in pod.relevantTolerations
	matches(toleration, taint)
}

tolerates(pod, taints) if count(tolerated(pod, taints)) == count(taints)

keyed(tolerations) := {toleration | some toleration in tolerations; toleration.key != ""}

keyless(tolerations) := {toleration | some toleration in tolerations; toleration.key == ""}

own(tolerations) := {toleration | some toleration in tolerations; toleration.injectedBy == ""}

# What a finding says about offending tolerations that the API server adds.
injectors(tolerations) := {toleration.injectedBy | some toleration in tolerations} - {""}

injection_remark(tolerations) := "" if {
	count(injectors(tolerations)) == 0
} else := sprintf(" This comes from %s.", [join(" and ", sort(injectors(tolerations)))])

with_injected_route(more, tolerations) := more if {
	count(own(tolerations)) > 0
} else := object.union(more, {"route": "injected"})

# The taints that the node lacks, exactly as they are declared.
missing(node, taints) := {taint | some taint in taints; not taint.text in texts(node.relevantTaints)}

lasting_hard(taints) := {taint |
	some taint in taints
	taint.lasting
	taint.effect in hard_effects
}

# What a node has in place of a taint that it lacks.
shortfall(node, taint) := sprintf("%s has the wrong value (found %s)", [taint.text, listed(same)]) if {
	same := {other | some other in node.relevantTaints; other.key == taint.key; other.effect == taint.effect}
	count(same) > 0
} else := sprintf("%s has the wrong effect (found %s)", [taint.text, listed(akin)]) if {
	akin := {other | some other in node.relevantTaints; other.key == taint.key}
	count(akin) > 0
} else := sprintf("%s is absent", [taint.text])

# The embedded engine loses an outer variable that only a comprehension's head uses.
shortfalls(node, taints) := join("; ", sort({text |
	some taint in taints
	text := shortfall(node, taint)
}))

# The embedded engine leaves quotes around a bare concat() that is passed on to sprintf().
join(separator, parts) := substring(concat(separator, parts), 0, -1)

texts(taints) := {taint.text | some taint in taints}

listed(taints) := join(", ", sort(texts(taints)))

indexes(tolerations) := sort({toleration.index | some toleration in tolerations})

paths(tolerations) := {sprintf("spec.tolerations[%d]", [index]) | some index in indexes(tolerations)}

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

authorized(pod, pool) if {
	selects(pool.podSelector, pod.relevantLabels)
	pool.name in pod.namespaceAllowedBy
	pool.name in pod.accountAllowedBy
}

# An exemption from blanket-toleration lets a pod into no pool.
let_in(pod, pool) if authorized(pod, pool)

let_in(pod, pool) if pool.name in pod.exemptedInto

# How a pod stands with a pool. The pool's picture and its verdict are made from this.
standing(pod, pool) := {"authorized": true, "letIn": true} if {
	authorized(pod, pool)
} else := {
	"authorized": false,
	"letIn": pool.name in pod.exemptedInto,
	"route": route(pod, pool, tolerated(pod, pool.taints)),
	"fits": count([1 | fits(pod, pool)]) > 0,
	"needsExemption": count([1 | needs_exemption(pod, pool)]) > 0,
}

# How the pod gets onto a node that has those of the pool's taints that are `present`.
route(pod, pool, present) := "direct" if {
	skips_scheduler(pod, present)
} else := "untainted" if {
	count(present) < count(pool.taints)
} else := "copied" if {
	tolerates({"relevantTolerations": keyed(pod.relevantTolerations)}, present)
} else := "blanket"

skips_scheduler(pod, _) if pod.setsNodeName

skips_scheduler(pod, _) if pod.static

skips_scheduler(pod, present) if not tolerates(pod, present)

# Nothing in the pod keeps the scheduler from putting it on a node that the pool has or will have.
fits(pod, pool) if {
	not terminated(pod)
	not pod.static
	tolerates(pod, pool.taints)
	not rules_out(pod, pool)
}

# blanket-toleration has let it pass, so it is up to the pool.
enters_by_accepted_blanket(pod, pool) if {
	pod.blanketAccepted
	some toleration in keyless(pod.relevantTolerations)
	some taint in pool.taints
	matches(toleration, taint)
	fits(pod, pool)
	not tied_outside(pod, pool)
}

needs_exemption(pod, pool) if {
	pool.name in pod.exemptedInto
	enters_by_accepted_blanket(pod, pool)
}

tied_outside(pod, _) if {
	pod.tied
	pod.tiedTo == null
}

tied_outside(pod, pool) if {
	pod.tiedTo != null
	not in_pool(pod.tiedTo, pool)
}

# No node can meet both the pool's selector and the pod's nodeSelector and required affinity.
rules_out(pod, pool) if {
	some wanted in pool.nodeSelector
	value := object.get(pod.relevantNodeSelector, wanted.key, null)
	value != null
	not meets(wanted, value)
}

rules_out(pod, pool) if {
	count(pod.relevantAffinity) > 0
	every term in pod.relevantAffinity {
		term_rules_out(term, pool)
	}
}

term_rules_out(term, pool) if {
	some wanted in pool.nodeSelector
	contradicts([expression | some expression in term; expression.key == wanted.key], wanted)
}

# The expressions are on the same key as `wanted`. Gt and Lt only say that the label exists.
contradicts(expressions, wanted) if {
	wanted.operator == "In"
	every value in wanted.values {
		excludes(expressions, value)
	}
}

contradicts(expressions, wanted) if {
	wanted.operator == "NotIn"
	some expression in expressions
	expression.operator == "In"
	every value in expression.values {
		value in wanted.values
	}
}

contradicts(expressions, wanted) if {
	wanted.operator == "Exists"
	some expression in expressions
	expression.operator == "DoesNotExist"
}

contradicts(expressions, wanted) if {
	wanted.operator == "DoesNotExist"
	some expression in expressions
	expression.operator in {"In", "Exists", "Gt", "Lt"}
}

excludes(expressions, value) if {
	some expression in expressions
	expression.operator in {"In", "NotIn", "DoesNotExist"}
	not meets(expression, value)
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

name_pattern := `[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?`

domain_pattern := `[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*`

valid_key(key) if {
	count(key) <= 317
	indexof(key, "/") <= 253
	regex.match(concat("", ["^(", domain_pattern, "/)?", name_pattern, "$"]), key)
}

valid_value(value) if {
	count(value) <= 63
	regex.match(concat("", ["^(", name_pattern, ")?$"]), value)
}

# Why the API server would refuse the fields that taints and tolerations have in common.
field_problems(entry, mistyped, closest_effect) := union({
	{sprintf("key '%s' is not a valid label key", [key]) |
		key := entry.key
		key != ""
		not valid_key(key)
	},
	{sprintf("value '%s' is not a valid label value", [value]) |
		value := entry.value
		not valid_value(value)
	},
	{sprintf("effect '%s' is unknown%s", [effect, advice]) |
		advice := hint(closest_effect)
		effect := entry.effect
		not effect in {"", "NoSchedule", "NoExecute", "PreferNoSchedule"}
	},
	{type_problem(field) | some field in mistyped},
})

type_problem(field) := "tolerationSeconds must be a whole number" if {
	field == "tolerationSeconds"
} else := sprintf("%s must be a string: quote it", [field])

hint(word) := "" if {
	word == ""
} else := sprintf(" (did you mean %s?)", [word])

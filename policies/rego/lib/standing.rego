# How a pod stands with a pool: whether it is let in, and whether it could get in.
package taint_auditor.lib

# An exemption from blanket-toleration lets a pod into no pool.
let_in(pod, pool) if authorized(pod, pool)

let_in(pod, pool) if pool.name in pod.exemptedInto

# How a pod stands with a pool. The pool's picture and its verdict are made from this.
standing(pod, pool) := {"authorized": true, "letIn": true} if {
	authorized(pod, pool)
} else := {
	"authorized": false,
	"letIn": pool.name in pod.exemptedInto,
	"undecided": count([1 | undecided(pod, pool)]) > 0,
	"route": route(pod, pool, tolerated(pod, pool.taints)),
	"fits": count([1 | fits(pod, pool)]) > 0,
	"needsExemption": count([1 | needs_exemption(pod, pool)]) > 0,
}

# How the pod gets onto a node that has those of the pool's taints that are `present`.
route(pod, pool, present) := "direct" if {
	skips_scheduler(pod, present)
} else := "untainted" if {
	count(present) < count(pool.taints)
} else := "injected" if {
	not tolerates({"relevantTolerations": own(pod.relevantTolerations)}, present)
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
	count(tolerated({"relevantTolerations": keyless(pod.relevantTolerations)}, pool.taints)) > 0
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

# METADATA
# title: An authorized pod cannot enter its pool
# description: Pods meant for a pool tolerate its taints.
# custom:
#   severity: low
#   subject: pod-pool
#   reads: [pod, pool]
#   opaqueNames: true
#   controls: [cm-6]
package taint_auditor.rules.missing_toleration

import data.taint_auditor.lib

findings contains lib.finding(message, evidence, fix, {"pool": input.pool.name}) if {
	not lib.terminated(input.pod)
	not input.pod.static
	not input.pod.templated
	not input.pool.family
	lib.authorized(input.pod, input.pool)
	count(lacking) > 0
	meant_for_pool

	message := sprintf(
		"Is authorized for pool %s but does not tolerate %s%s.",
		[input.pool.name, lib.listed(lacking), remark],
	)
	fix := {"tolerate": true, "dropTolerations": lib.indexes(near_misses)}
}

lacking := lib.untolerated(input.pod, input.pool.taints)

near_misses contains toleration if {
	some toleration in input.pod.relevantTolerations
	some text in toleration.resembles
	text in lib.texts(lacking)
}

# A pool that names only namespaces permits their pods; it does not expect all of them.
meant_for_pool if count(input.pool.podSelector) > 0

meant_for_pool if {
	input.pool.confine
	not input.pod.bare
}

meant_for_pool if count(near_misses) > 0

# It asks for each label that the pool does.
meant_for_pool if {
	labels := [wanted | some wanted in input.pool.nodeSelector; wanted.operator in {"In", "Exists"}]
	count(labels) > 0
	every wanted in labels {
		requires(wanted)
	}
}

requires(wanted) if lib.meets(wanted, object.get(input.pod.relevantNodeSelector, wanted.key, null))

requires(wanted) if {
	count(input.pod.relevantAffinity) > 0
	every term in input.pod.relevantAffinity {
		term_requires(term, wanted)
	}
}

term_requires(term, wanted) if {
	some expression in term
	expression.key == wanted.key
	expression.operator == "In"
	every value in expression.values {
		lib.meets(wanted, value)
	}
}

evidence := lib.paths(near_misses) if {
	count(near_misses) > 0
} else := {"spec.tolerations"}

remark := sprintf("; %s nearly does", [lib.listed(near_misses)]) if {
	count(near_misses) > 0
} else := ""

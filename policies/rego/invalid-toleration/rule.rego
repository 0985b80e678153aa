# METADATA
# title: The API server would refuse a toleration
# description: Tolerations in files are valid.
# custom:
#   severity: high
#   subject: toleration
#   reads: [closestEffect, closestOperator, mistake, mistyped, stored, toleration, unknown]
#   controls: [cm-6]
package taint_auditor.rules.invalid_toleration

import data.taint_auditor.lib

findings contains lib.finding(message, lib.paths([input.toleration]), {"correct": listed}, {}) if {
	count(problems) > 0

	listed := lib.join("; ", sort(problems))
	message := sprintf("The API server would refuse this toleration: %s.", [listed])
}

findings contains lib.finding(message, {mistake_path}, {"correct": correction}, {}) if {
	input.mistake != null

	message := mistakes[input.mistake.problem].message
	correction := mistakes[input.mistake.problem].correction
}

mistake_path := "spec.tolerations" if {
	input.mistake.path == ""
} else := sprintf("object:%s", [input.mistake.path])

mistakes := {
	"misplaced": {
		"message": "Has a tolerations key outside the pod spec, so no pod gets these tolerations.",
		"correction": "indent tolerations like containers, in the pod spec",
	},
	"repeated": {
		"message": "Has the key tolerations twice: kubectl takes the last, and other tools differ or refuse it.",
		"correction": "join the two lists under one key",
	},
	"misshapen": {
		"message": "The API server would refuse its tolerations, which are not a list of maps.",
		"correction": "write each toleration as a map that starts with a dash",
	},
}

# A cluster that stored Gt or Lt has the feature gate that allows them.
gated if {
	input.stored
	input.toleration.operator in {"Gt", "Lt"}
}

problems contains problem if {
	not gated
	some problem in lib.field_problems(input.toleration, input.mistyped, input.closestEffect)
}

problems contains "a toleration without a key needs operator Exists" if {
	input.toleration.key == ""
	input.toleration.operator != "Exists"
}

problems contains "operator Exists takes no value" if {
	input.toleration.operator == "Exists"
	input.toleration.value != ""
}

problems contains "tolerationSeconds needs effect NoExecute" if {
	input.toleration.seconds != null
	input.toleration.effect != "NoExecute"
}

problems contains sprintf("operator '%s' is unknown%s", [operator, hint]) if {
	operator := input.toleration.operator
	not operator in {"Equal", "Exists", "Gt", "Lt"}
	hint := lib.hint(input.closestOperator)
}

problems contains "operators Gt and Lt need a feature gate that is off by default" if {
	input.toleration.operator in {"Gt", "Lt"}
	not gated
}

problems contains sprintf("field '%s' is unknown%s", [field, hint]) if {
	not input.stored
	some field in object.keys(input.unknown)
	hint := lib.hint(object.get(input.unknown, field, ""))
}

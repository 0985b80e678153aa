# METADATA
# title: The API server would refuse a toleration
# description: Tolerations in files are valid.
# custom:
#   severity: high
#   subject: toleration
#   controls: [cm-6]
package taint_auditor.rules.invalid_toleration

import data.taint_auditor.lib

findings contains lib.finding(message, lib.paths([input.toleration]), {"correct": listed}, {}) if {
	count(problems) > 0

	listed := lib.join("; ", sort(problems))
	message := sprintf("The API server would refuse this toleration: %s.", [listed])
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

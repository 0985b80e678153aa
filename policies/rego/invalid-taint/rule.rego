# METADATA
# title: The API server would refuse a taint
# description: Taints in files are valid.
# custom:
#   severity: high
#   subject: taint
#   reads: [closestEffect, earlier, mistyped, taint]
#   controls: [cm-6]
package taint_auditor.rules.invalid_taint

import data.taint_auditor.lib

findings contains lib.finding(message, {path}, {"correct": listed}, {}) if {
	count(problems) > 0

	path := sprintf("spec.taints[%d]", [count(input.earlier)])
	listed := lib.join("; ", sort(problems))
	message := sprintf("The API server would refuse this taint: %s.", [listed])
}

problems contains problem if some problem in lib.field_problems(input.taint, input.mistyped, input.closestEffect)

problems contains "a taint needs a key" if input.taint.key == ""

problems contains "a taint needs an effect" if input.taint.effect == ""

problems contains sprintf("an earlier taint has the same key and effect as %s", [input.taint.text]) if {
	some other in input.earlier
	other.key == input.taint.key
	other.effect == input.taint.effect
}

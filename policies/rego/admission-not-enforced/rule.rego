# METADATA
# title: The admission mirror is not enforced
# description: The admission mirror is installed, denying and current.
# custom:
#   severity: low
#   subject: admission
#   reads: [changed, extra, installed, missing, required, warning]
#   opaqueNames: true
#   controls: [pod-placement, cm-6, soc2-cc6.1]
package taint_auditor.rules.admission_not_enforced

import data.taint_auditor.lib

findings contains lib.finding(message, evidence, fix, more) if {
	count(evidence) > 0

	fix := {"admit": true}
}

default more := {}

more := {"severity": "high"} if input.required

evidence contains name if {
	some names in [input.missing, input.warning, input.changed, input.extra]
	some name in names
}

differences contains sprintf("%d %s", [count(part[0]), part[1]]) if {
	some part in [[input.missing, "missing"], [input.changed, "changed"], [input.extra, "left over"]]
	count(part[0]) > 0
}

message := "The admission mirror is absent, so nothing stops new violations." if {
	input.installed == 0
} else := sprintf("The admission mirror differs from what the config renders today (objects: %s).", [listed]) if {
	count(differences) > 0
	listed := lib.join(", ", sort(differences))
} else := "The admission mirror only warns, so nothing stops new violations."

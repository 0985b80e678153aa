# METADATA
# title: The admission policies are not enforced
# description: The admission policies are installed, deny violations, and are current.
# custom:
#   severity: low
#   subject: admission
#   reads: [changed, extra, installed, missing, required, stored, warning]
#   opaqueNames: true
#   claim: enforcement
#   cause:
#     order: 80
#     sentence: The config requires enforcement, and the policies do not give it
#   controls: [pod-placement, cm-6, soc2-cc6.1]
package taint_auditor.rules.admission_not_enforced

import data.taint_auditor.lib

findings contains lib.finding(message, evidence, fix, more) if {
	count(evidence) > 0
}

fix := {"admit": true} if {
	input.stored
} else := {"advice": "Replace them with the output of `taint-auditor admission --enforce`."}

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

message := "The admission policies are not installed, so nothing stops new violations." if {
	input.installed == 0
} else := sprintf("%s differ from what the config renders today (objects: %s).", [policies, listed]) if {
	count(differences) > 0
	listed := lib.join(", ", sort(differences))
} else := sprintf("%s only warn, so nothing stops new violations.", [policies])

policies := "The admission policies" if {
	input.stored
} else := "The admission policies in these files"

# METADATA
# title: An exemption or approval expires, or matches nothing
# description: Every exemption and approval is current and in use.
# custom:
#   severity: low
#   subject: exemption
#   reads: [approval, expired, expires, expiresSoon, path, sawEverything, used]
#   opaqueNames: true
#   controls: [cm-6]
package taint_auditor.rules.stale_exemption

import data.taint_auditor.lib

findings contains lib.finding(message, {input.path}, fix, {}) if {
	input.expired

	message := sprintf("Expired after %s, so it no longer %s anything.", [input.expires, words.verb])
	fix := {"advice": sprintf("Remove the %s from the config, or review it and set a new date.", [words.noun])}
}

findings contains lib.finding(message, {input.path}, fix, {}) if {
	input.expiresSoon

	message := sprintf("Expires after %s, and then no longer %s anything.", [input.expires, words.verb])
	fix := {"advice": sprintf("Review the %s and set a new date, or make it needless before then.", [words.noun])}
}

findings contains lib.finding(words.unused, {input.path}, fix, {}) if {
	not input.expired
	input.sawEverything
	not input.used

	fix := {"advice": sprintf("Remove the %s from the config.", [words.noun])}
}

words := {
	"noun": "approval",
	"verb": "approves",
	"unused": "Its subject holds none of these routes, and could gain one unnoticed.",
} if {
	input.approval
} else := {
	"noun": "exemption",
	"verb": "exempts",
	"unused": "Matches no finding, and would cover whatever takes this name later.",
}

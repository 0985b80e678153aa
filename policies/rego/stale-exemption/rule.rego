# METADATA
# title: An exemption has expired or matches nothing
# description: Every exemption is current and in use.
# custom:
#   severity: low
#   subject: exemption
#   controls: [cm-6, ca-7]
package taint_auditor.rules.stale_exemption

import data.taint_auditor.lib

findings contains lib.finding(message, {input.path}, fix, {}) if {
	input.expired

	message := sprintf("Expired after %s, so it no longer exempts anything.", [input.expires])
	fix := {"advice": "Remove the exemption from the config, or review it and set a new date."}
}

findings contains lib.finding(message, {input.path}, fix, {}) if {
	not input.expired
	input.sawEverything
	not input.used

	message := "Matches no finding, and would cover whatever takes this name later."
	fix := {"advice": "Remove the exemption from the config."}
}

# METADATA
# title: A toleration tolerates every taint
# description: No pod tolerates every taint.
# custom:
#   severity: high
#   subject: pod
#   reads: [pod]
#   opaqueNames: true
#   claim: workloads
#   cause:
#     order: 40
#     counts: workload
#     sentence: A blanket toleration would let in {}
#   controls: [pod-placement, sp800-190-4.3.4, pci-2.2.3, sc-7-21, soc2-cc6.1]
package taint_auditor.rules.blanket_toleration

import data.taint_auditor.lib

findings contains lib.finding(text, lib.paths(blanket), fix, more) if {
	not lib.terminated(input.pod)
	count(blanket) > 0

	text := sprintf("%s%s", [message, lib.injection_remark(blanket)])
	more := lib.with_injected_route({"severity": severity}, blanket)
	fix := {"dropTolerations": lib.indexes(blanket)}
}

blanket contains toleration if {
	some toleration in input.pod.relevantTolerations
	toleration.key == ""
	toleration.operator == "Exists"
	toleration.effect in {"", "NoSchedule", "NoExecute"}
}

agent if input.pod.daemon

agent if input.pod.static

# Only NoExecute may carry tolerationSeconds.
timed if {
	every toleration in blanket {
		toleration.effect == "NoExecute"
		toleration.seconds != null
	}
}

severity := "low" if {
	agent
} else := "low" if {
	timed
} else := "medium" if {
	input.pod.bare
} else := "high"

effects contains toleration.effect if some toleration in blanket

message := "Tolerates every NoExecute taint, for a limited time." if {
	timed
} else := "Tolerates every NoExecute taint, so no taint can evict it." if {
	effects == {"NoExecute"}
} else := "Tolerates every NoSchedule taint, so none of those keeps it off a node." if {
	effects == {"NoSchedule"}
} else := "Tolerates every taint, so no taint keeps it off a node."

# METADATA
# title: Exec, attach, port-forward or add an ephemeral container to a pod that the pool lets in
package taint_auditor.routes.exec

import data.taint_auditor.needs

ways contains way if {
	input.target == "pods"
	some way in needs.into_pod
}

ways contains {"needs": [needs.on_target(needs.connect, ["pods/portforward"])]} if {
	input.target == "pods"
}

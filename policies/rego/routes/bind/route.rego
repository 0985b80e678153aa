# METADATA
# title: Bind pods as one of admission.schedulers
package taint_auditor.routes.bind

import data.taint_auditor.needs

# Admission cannot see which pod a Binding is for, so any namespace will do.
ways contains {"needs": [need], "only": "schedulers"} if {
	input.target == "nodes"

	need := needs.anywhere(needs.on_any(["create"], ["pods/binding", "bindings"]))
}

# METADATA
# title: Create a namespace that a glob of the pool, or of an exemption, matches
package taint_auditor.routes.namespace

import data.taint_auditor.needs

ways contains {"needs": [needs.in_cluster(needs.on_any(["create"], ["namespaces"]))]} if {
	input.target == "namespace"
	has_free_name
}

has_free_name if input.glob

has_free_name if not input.exists

# The three core checks for the default pool, as one would write them for a dump: the pool's nodes
# are indexed once, so each check is a single pass. As a `contains` rule, the index would be built
# again for each node that is looked up.
package main

nodes := {item.metadata.name |
	some item in input.items
	item.kind == "Node"
	item.metadata.labels["node-type"] == "restricted"
}

deny contains sprintf("node-missing-taint %s", [item.metadata.name]) if {
	some item in input.items
	item.kind == "Node"
	nodes[item.metadata.name]
	not {"key": "allow-labeled-pods", "value": "only", "effect": "NoSchedule"} in object.get(item.spec, "taints", [])
}

deny contains sprintf("unauthorized-pod %s", [item.metadata.name]) if {
	some item in input.items
	nodes[item.spec.nodeName]
	not item.metadata.labels["pod-type"] == "authorized"
}

deny contains sprintf("blanket-toleration %s", [item.metadata.name]) if {
	some item in input.items
	some toleration in item.spec.tolerations
	not toleration.key
	toleration.operator == "Exists"
	not toleration.effect == "PreferNoSchedule"
}

# The same checks, where each value of the label `tenant` is a pool with a namespace of its own.
tenants := {item.metadata.name: item.metadata.labels.tenant |
	some item in input.items
	item.kind == "Node"
}

by_tenant contains sprintf("node-missing-taint %s", [item.metadata.name]) if {
	some item in input.items
	item.kind == "Node"
	tenant := tenants[item.metadata.name]
	not {"key": "tenant", "value": tenant, "effect": "NoSchedule"} in object.get(item.spec, "taints", [])
}

by_tenant contains sprintf("unauthorized-pod %s", [item.metadata.name]) if {
	some item in input.items
	tenant := tenants[item.spec.nodeName]
	not item.metadata.namespace in {tenant, sprintf("team-%s", [tenant])}
}

by_tenant contains violation if {
	some violation in deny
	startswith(violation, "blanket-toleration ")
}

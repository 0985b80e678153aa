package taint_auditor.routes.node_test

import data.taint_auditor.route_fixtures as fixtures
import data.taint_auditor.routes.node

ways(target, more) := found if {
	question := fixtures.target(target, more)
	found := node.ways with input as question
}

test_changing_a_node_or_reaching_its_kubelet if {
	fixtures.enough(ways("nodes", {})) == {
		"create nodes", "patch nodes", "update nodes", "patch nodes/status", "update nodes/status",
		"create nodes/proxy", "get nodes/proxy",
	}
}

test_a_role_binding_is_not_enough if {
	{need.scope | some way in ways("nodes", {}); some need in way.needs} == {"cluster"}
}

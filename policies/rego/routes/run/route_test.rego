package taint_auditor.routes.run_test

import data.taint_auditor.route_fixtures as fixtures
import data.taint_auditor.routes.run

ways(target, more) := found if {
	question := fixtures.target(target, more)
	found := run.ways with input as question
}

test_any_workload_will_do_where_the_pool_authorizes if {
	found := fixtures.enough(ways("workloads", {}))
	count(found) == 25
	{"create pods", "patch deployments.apps", "update cronjobs.batch"} - found == set()
}

test_an_exemption_opens_only_its_kind if {
	found := ways("workloads", {"kind": "DaemonSet", "exempt": true})
	fixtures.enough(found) == {"create daemonsets.apps", "patch daemonsets.apps", "update daemonsets.apps"}
	{way.only | some way in found} == {"controllers"}
}

test_a_custom_kind_opens_its_own_resource if {
	found := ways("workloads", {"kind": "Runner", "resource": "runners.example.com"})
	fixtures.enough(found) == {"create runners.example.com", "patch runners.example.com", "update runners.example.com"}
}

test_a_pod_can_be_given_another_image_unless_its_images_are_listed if {
	fixtures.enough(ways("pods", {})) == {"patch pods", "update pods"}
	ways("pods", {"pinnedImages": true}) == set()
}

test_an_exempt_deployments_replicasets_can_be_changed_and_not_made if {
	fixtures.enough(ways("replicasets", {})) == {"patch replicasets.apps", "update replicasets.apps"}
}

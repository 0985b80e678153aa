package taint_auditor.routes.escape_test

import data.taint_auditor.route_fixtures as fixtures
import data.taint_auditor.routes.escape

ways(target, more) := found if {
	question := fixtures.target(target, more)
	found := escape.ways with input as question
}

test_any_pod_will_do_without_pod_security if {
	enough := fixtures.enough(ways("workloads", {"podSecurity": "none"}))

	"create pods" in enough
	not "patch pods" in enough
	"patch cronjobs.batch" in enough
	"patch pods/ephemeralcontainers" in enough
}

test_a_label_takes_a_second_permission if {
	found := ways("workloads", {"podSecurity": "label"})

	fixtures.enough(found) == set()
	fixtures.together(found) == {["patch", "create"], ["create", "create"]}
}

test_a_forwarded_port_is_no_shell if {
	enough := fixtures.enough(ways("node-owning-pods", {"connectNeedsCreate": true}))

	enough == {
		"create pods/exec", "create pods/attach", "patch pods", "update pods",
		"patch pods/ephemeralcontainers", "update pods/ephemeralcontainers",
	}
}

test_the_pools_own_workloads_are_no_escape if ways("workloads", {}) == set()

package taint_auditor.routes.exec_test

import data.taint_auditor.route_fixtures as fixtures
import data.taint_auditor.routes.exec

ways(target, more) := found if {
	question := fixtures.target(target, more)
	found := exec.ways with input as question
}

test_each_way_into_a_pod if {
	fixtures.enough(ways("pods", {})) == {
		"create pods/exec", "get pods/exec", "create pods/attach", "get pods/attach",
		"create pods/portforward", "get pods/portforward",
		"patch pods/ephemeralcontainers", "update pods/ephemeralcontainers",
	}
}

test_other_pods_are_no_target if ways("account-pods", {}) == set()

package taint_auditor.routes.namespace_test

import data.taint_auditor.route_fixtures as fixtures
import data.taint_auditor.routes.namespace

ways(target, more) := found if {
	question := fixtures.target(target, more)
	found := namespace.ways with input as question
}

test_a_glob_always_has_a_free_name if {
	fixtures.enough(ways("namespace", {"glob": true, "exists": true})) == {"create namespaces"}
}

test_a_plain_name_is_free_until_it_exists if {
	fixtures.enough(ways("namespace", {})) == {"create namespaces"}
	ways("namespace", {"exists": true}) == set()
}

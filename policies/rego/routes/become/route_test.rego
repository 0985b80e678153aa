package taint_auditor.routes.become_test

import data.taint_auditor.route_fixtures as fixtures
import data.taint_auditor.routes.become

ways(target, more) := found if {
	question := fixtures.target(target, more)
	found := become.ways with input as question
}

test_a_user if {
	fixtures.enough(ways("user", {})) == {"impersonate users"}
	fixtures.together(ways("user", {})) == {["approve", "patch", "create"]}
}

test_a_group_needs_someone_to_be_in_it if {
	fixtures.enough(ways("group", {})) == set()
	fixtures.together(ways("group", {})) == {["impersonate", "impersonate"]}
}

test_the_kubelets_group_has_certificates_of_its_own if {
	found := fixtures.together(ways("group", {"kubelets": true}))
	found == {["impersonate", "impersonate"], ["approve", "patch", "create"], ["create", "create"]}
}

test_an_account if {
	found := fixtures.enough(ways("account", {}))
	{"impersonate serviceaccounts", "create serviceaccounts/token", "create pods", "patch jobs.batch"} - found == set()
	not "get secrets" in found
	not "patch pods" in found
	["create", "get"] in fixtures.together(ways("account", {}))
}

test_a_pod_gives_away_its_token_and_a_port_does_not if {
	found := fixtures.enough(ways("account-pods", {}))
	{"create pods/exec", "patch pods"} - found == set()
	not "create pods/portforward" in found
}

test_a_grant_to_itself_needs_bind_or_escalate if {
	fixtures.together(ways("binding", {"kind": "RoleBinding", "resource": "roles"})) == {["bind", "create"]}
	fixtures.together(ways("role", {"kind": "Role", "resource": "roles"})) == {["escalate", "create"]}
}

test_only_a_cluster_wide_grant_makes_a_cluster_wide_binding if {
	found := ways("binding", {"kind": "ClusterRoleBinding", "resource": "clusterroles"})
	[need.scope | some way in found; some need in way.needs] == ["cluster", "cluster"]
}

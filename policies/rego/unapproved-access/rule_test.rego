package taint_auditor.rules.unapproved_access_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.unapproved_access as rule

findings(more) := found if {
	holder := {"pool": "pci", "system": false, "held": ["run", "exec"], "approved": [], "expiredAfter": ""}
	found := rule.findings with input as object.union(holder, more)
}

test_only_the_routes_that_are_not_approved if {
	f.field(findings({"approved": ["exec", "node"]}), "fix") == {{"revoke": ["run"]}}
}

test_every_route_is_approved if findings({"approved": ["exec", "run"]}) == set()

test_kubernetes_own if findings({"system": true}) == set()

test_an_expired_approval_is_mentioned if {
	some message in f.field(findings({"expiredAfter": "2020-01-01"}), "message")
	endswith(message, "Its approval expired after 2020-01-01.")
}

package taint_auditor.rules.unauthorized_pod_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.unauthorized_pod as rule

test_authorized if {
	found := rule.findings with input as {"pod": f.member({}), "node": f.inside([f.guard]), "pool": f.pool}
	found == set()
}

test_outside_the_pool if {
	found := rule.findings with input as {"pod": f.stranger({}), "node": f.outside([]), "pool": f.pool}
	found == set()
}

test_rejected_by_the_kubelet if {
	found := rule.findings with input as {
		"pod": f.stranger({"state": "rejected"}),
		"node": f.inside([f.guard]),
		"pool": f.pool,
	}
	found == set()
}

test_untainted if {
	found := rule.findings with input as {"pod": f.stranger({}), "node": f.inside([]), "pool": f.pool}
	f.field(found, "route") == {"untainted"}
}

test_blanket if {
	found := rule.findings with input as {
		"pod": f.stranger({"relevantTolerations": [f.blanket]}),
		"node": f.inside([f.guard]),
		"pool": f.pool,
	}
	f.field(found, "route") == {"blanket"}
}

test_copied if {
	found := rule.findings with input as {
		"pod": f.stranger({"relevantTolerations": [f.copied]}),
		"node": f.inside([f.guard]),
		"pool": f.pool,
	}
	f.field(found, "route") == {"copied"}
}

test_direct_and_finished if {
	found := rule.findings with input as {
		"pod": f.stranger({"state": "finished"}),
		"node": f.inside([f.guard]),
		"pool": f.pool,
	}
	f.field(found, "route") == {"direct"}
}

test_label_in_the_wrong_namespace if {
	found := rule.findings with input as {
		"pod": f.member({"namespaceAllowedBy": []}),
		"node": f.inside([f.guard]),
		"pool": f.pool,
	}
	f.field(found, "pool") == {"vault"}
}

test_an_accepted_blanket_is_kept_and_the_pod_kept_out if {
	found := rule.findings with input as {
		"pod": f.stranger({"relevantTolerations": [f.blanket], "blanketAccepted": true}),
		"node": f.inside([f.guard]),
		"pool": f.pool,
	}
	{[fix.dropTolerations, fix.keepOut] | some fix in f.field(found, "fix")} == {[[], true]}
}

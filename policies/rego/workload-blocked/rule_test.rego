package taint_auditor.rules.workload_blocked_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.workload_blocked as rule

test_admitted if {
	found := rule.findings with input as {"refused": false, "drifted": true}
	found == set()
}

test_refused if {
	found := rule.findings with input as {"refused": true, "drifted": false}
	f.field(found, "evidence") == {["spec"]}
}

test_refused_by_older_policies if {
	found := rule.findings with input as {"refused": true, "drifted": true}
	some fix in f.field(found, "fix")
	contains(fix.advice, "differ from the config")
}

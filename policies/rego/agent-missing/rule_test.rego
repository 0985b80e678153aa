package taint_auditor.rules.agent_missing_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.agent_missing as rule

agent(fields) := object.union(
	{"pool": "vault", "absent": false, "untolerated": [], "barredFrom": "", "notSelecting": "", "withoutPod": ""},
	fields,
)

test_runs_there if {
	found := rule.findings with input as agent({})
	found == set()
}

test_absent if {
	found := rule.findings with input as agent({"absent": true})
	f.field(found, "evidence") == {["agents"]}
}

test_kept_off_by_the_pools_taint if {
	found := rule.findings with input as agent({"untolerated": ["vault=only:NoSchedule"]})
	f.field(found, "fix") == {{"letIn": true}}
}

test_kept_off_otherwise if {
	found := rule.findings with input as agent({"barredFrom": "n1", "notSelecting": "n2"})
	f.field(found, "evidence") == {["spec.tolerations"], ["spec.nodeSelector"]}
}

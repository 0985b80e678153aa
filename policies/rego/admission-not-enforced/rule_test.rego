package taint_auditor.rules.admission_not_enforced_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.admission_not_enforced as rule

test_enforced if {
	found := rule.findings with input as {
		"stored": true,
		"installed": 2,
		"missing": [],
		"warning": [],
		"changed": [],
		"extra": [],
	}
	found == set()
}

test_absent if {
	found := rule.findings with input as {
		"stored": true,
		"installed": 0,
		"missing": ["a"],
		"warning": [],
		"changed": [],
		"extra": [],
	}
	f.field(found, "message") == {"The admission policies are not installed, so nothing stops new violations."}
}

test_warns if {
	found := rule.findings with input as {
		"stored": true,
		"installed": 2,
		"missing": [],
		"warning": ["a"],
		"changed": [],
		"extra": [],
	}
	f.field(found, "message") == {"The admission policies only warn, so nothing stops new violations."}
}

test_left_over if {
	found := rule.findings with input as {
		"stored": true,
		"installed": 3,
		"missing": [],
		"warning": [],
		"changed": [],
		"extra": ["b"],
	}
	f.field(found, "evidence") == {["b"]}
}

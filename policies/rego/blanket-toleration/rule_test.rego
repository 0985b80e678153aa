package taint_auditor.rules.blanket_toleration_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.blanket_toleration as rule

test_keyed if {
	found := rule.findings with input as {"pod": f.stranger({"relevantTolerations": [f.copied]})}
	found == set()
}

test_only_a_preference if {
	tolerations := [f.toleration({"effect": "PreferNoSchedule"})]
	found := rule.findings with input as {"pod": f.stranger({"relevantTolerations": tolerations})}
	found == set()
}

test_finished if {
	found := rule.findings with input as {"pod": f.stranger({"relevantTolerations": [f.blanket], "state": "finished"})}
	found == set()
}

test_application if {
	found := rule.findings with input as {"pod": f.stranger({"relevantTolerations": [f.blanket]})}
	f.field(found, "severity") == {"high"}
}

test_agent if {
	found := rule.findings with input as {"pod": f.stranger({"relevantTolerations": [f.blanket], "daemon": true})}
	f.field(found, "severity") == {"low"}
}

test_timed if {
	tolerations := [f.toleration({"effect": "NoExecute", "seconds": 60})]
	found := rule.findings with input as {"pod": f.stranger({"relevantTolerations": tolerations})}
	f.field(found, "severity") == {"low"}
}

test_timed_beside_untimed if {
	tolerations := [f.blanket, f.toleration({"effect": "NoExecute", "seconds": 60})]
	found := rule.findings with input as {"pod": f.stranger({"relevantTolerations": tolerations})}
	f.field(found, "severity") == {"high"}
}

test_bare_list if {
	found := rule.findings with input as {"pod": f.stranger({"relevantTolerations": [f.blanket], "bare": true})}
	f.field(found, "severity") == {"medium"}
}

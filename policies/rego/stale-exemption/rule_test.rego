package taint_auditor.rules.stale_exemption_test

import data.taint_auditor.fixtures as f
import data.taint_auditor.rules.stale_exemption as rule

test_in_use if {
	found := rule.findings with input as {
		"path": "exemptions[0]",
		"expires": "2020-01-01",
		"expired": false,
		"expiresSoon": false,
		"used": true,
		"sawEverything": true,
	}
	found == set()
}

test_expired if {
	found := rule.findings with input as {
		"path": "exemptions[0]",
		"expires": "2020-01-01",
		"expired": true,
		"expiresSoon": false,
		"used": false,
		"sawEverything": false,
	}
	f.field(found, "message") == {"Expired after 2020-01-01, so it no longer exempts anything."}
}

test_expires_soon if {
	found := rule.findings with input as {
		"path": "exemptions[0]",
		"expires": "2020-01-01",
		"expired": false,
		"expiresSoon": true,
		"used": true,
		"sawEverything": true,
	}
	f.field(found, "message") == {"Expires after 2020-01-01, and then no longer exempts anything."}
}

test_unused_in_a_live_scan if {
	found := rule.findings with input as {
		"path": "exemptions[0]",
		"expires": "2020-01-01",
		"expired": false,
		"expiresSoon": false,
		"used": false,
		"sawEverything": true,
	}
	f.field(found, "evidence") == {["exemptions[0]"]}
}

test_unused_in_files if {
	found := rule.findings with input as {
		"path": "exemptions[0]",
		"expires": "2020-01-01",
		"expired": false,
		"expiresSoon": false,
		"used": false,
		"sawEverything": false,
	}
	found == set()
}

test_an_approval_is_called_one if {
	found := rule.findings with input as {
		"approval": true,
		"path": "pools[0].access[0]",
		"expires": "2020-01-01",
		"expired": true,
		"expiresSoon": false,
		"used": true,
		"sawEverything": true,
	}
	f.field(found, "message") == {"Expired after 2020-01-01, so it no longer approves anything."}
}

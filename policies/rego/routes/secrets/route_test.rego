package taint_auditor.routes.secrets_test

import data.taint_auditor.route_fixtures as fixtures
import data.taint_auditor.routes.secrets

ways(target) := found if {
	question := fixtures.target(target, {})
	found := secrets.ways with input as question
}

test_each_verb_that_returns_the_data if {
	enough := fixtures.enough(ways("secrets"))

	enough == {"get secrets", "list secrets", "watch secrets", "patch secrets", "deletecollection secrets"}
}

test_an_accounts_secrets_are_another_routes if ways("account-secrets") == set()

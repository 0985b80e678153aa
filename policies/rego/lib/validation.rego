# What the API server accepts in a taint or a toleration.
package taint_auditor.lib

name_pattern := `[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?`

domain_pattern := `[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*`

valid_key(key) if {
	count(key) <= 317
	indexof(key, "/") <= 253
	regex.match(concat("", ["^(", domain_pattern, "/)?", name_pattern, "$"]), key)
}

valid_value(value) if {
	count(value) <= 63
	regex.match(concat("", ["^(", name_pattern, ")?$"]), value)
}

# Why the API server would refuse the fields that taints and tolerations have in common.
field_problems(entry, mistyped, closest_effect) := union({
	{sprintf("key '%s' is not a valid label key", [key]) |
		key := entry.key
		key != ""
		not valid_key(key)
	},
	{sprintf("value '%s' is not a valid label value", [value]) |
		value := entry.value
		not valid_value(value)
	},
	{sprintf("effect '%s' is unknown%s", [effect, advice]) |
		advice := hint(closest_effect)
		effect := entry.effect
		not effect in {"", "NoSchedule", "NoExecute", "PreferNoSchedule"}
	},
	{type_problem(field) | some field in mistyped},
})

type_problem(field) := "tolerationSeconds must be a whole number" if {
	field == "tolerationSeconds"
} else := sprintf("%s must be a string: quote it", [field])

hint(word) := "" if {
	word == ""
} else := sprintf(" (did you mean %s?)", [word])

package api

// Rules gives every pattern that a node serves, with whether it states a rule.
func Rules() map[string]bool {
	stated := map[string]bool{}
	for pattern, r := range New(Config{}).(*server).Routes() {
		stated[pattern] = len(r.Allow) > 0
	}
	return stated
}

// ReadTariff converts a tariff as a PUT does.
var ReadTariff = readTariff

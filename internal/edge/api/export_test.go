package api

// Rules gives every pattern that a node serves, with whether it states a rule.
func Rules() map[string]bool {
	stated := map[string]bool{}
	for pattern, r := range New(Config{}).(*server).table.routes {
		stated[pattern] = len(r.allow) > 0
	}
	return stated
}

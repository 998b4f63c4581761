package membership

import (
	"fmt"
	"strings"
)

// secretMismatches explains memberlist's errors, which it gives as text only.
var secretMismatches = map[string]string{
	"no installed keys could decrypt": "has another secret than this node",
	"encryption is not configured":    "has a secret and this node has none",
	"remote state is not encrypted":   "has no secret and this node has one",
}

// explainJoin turns a failure that the secret caused into a refusal.
func (g *Gossip) explainJoin(address string, err error) error {
	for symptom, cause := range secretMismatches {
		if strings.Contains(err.Error(), symptom) {
			g.mu.Lock()
			defer g.mu.Unlock()
			return g.refuse(address, fmt.Sprintf("the node gossiping at %s %s: give every node the same --secret-file", address, cause))
		}
	}
	return err
}

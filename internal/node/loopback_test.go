package node

import (
	"strings"
	"testing"

	"github.com/hailring/hailring/internal/base/auth"
)

// Only the decision is tested here: no socket is opened, and no name but localhost is looked up.
func TestOnlyLoopbackWithoutASecret(t *testing.T) {
	some, err := auth.ParseSecret(auth.GenerateSecret())
	if err != nil {
		t.Fatal(err)
	}
	for flag, set := range map[string]func(c *Config, host string){
		"--http":      func(c *Config, host string) { c.HTTP = host + ":1" },
		"--rpc":       func(c *Config, host string) { c.RPC = host + ":1" },
		"--gossip":    func(c *Config, host string) { c.Gossip = host + ":1" },
		"--join":      func(c *Config, host string) { c.Join = []string{"127.0.0.1:1", host + ":1"} },
		"--advertise": func(c *Config, host string) { c.Advertise = strings.Trim(host, "[]") },
	} {
		for host, allowed := range map[string]bool{
			"127.0.0.1": true, "127.8.9.10": true, "[::1]": true, "[::ffff:127.0.0.1]": true, "localhost": true,
			"": flag == "--advertise", "0.0.0.0": false, "[::]": false, "[::ffff:0.0.0.0]": false,
			"192.0.2.1": false, "[2001:db8::1]": false, "[fe80::1%eth0]": false,
		} {
			config := Config{HTTP: "127.0.0.1:1", RPC: "127.0.0.1:2", Gossip: "127.0.0.1:3"}
			set(&config, host)
			err := checkLoopback(config)
			if allowed != (err == nil) || err != nil && (!strings.HasPrefix(err.Error(), flag) || !strings.Contains(err.Error(), "--secret-file")) {
				t.Errorf("%s %q: got %v", flag, host, err)
			}
			config.Secret = some
			if err := checkLoopback(config); err != nil {
				t.Errorf("%s %q with a secret: %v", flag, host, err)
			}
		}
	}
}

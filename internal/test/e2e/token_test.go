package e2e

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
)

func TestTokenCommand(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "secret")
	_, _, err := hailring(t, "secret", "--out", file)
	check(t, err)
	loaded, err := auth.LoadSecret(file)
	check(t, err)
	with := func(args ...string) []string { return append([]string{"token", "--secret-file", file}, args...) }

	began := time.Now()
	printed, _, err := hailring(t, with("--role", "Driver", "--subject", "Ann", "--ttl", "10m")...)
	check(t, err)
	verifier, text := auth.NewVerifier(loaded.TokenKeys()), strings.TrimSpace(printed)
	if caller, err := verifier.Verify(text, began.Add(10*time.Minute)); caller.String() != "driver:Ann" {
		t.Errorf("the token is for %q: %v", caller, err)
	}
	if _, err := verifier.Verify(text, time.Now().Add(10*time.Minute+time.Second)); err == nil {
		t.Error("the token outlasts --ttl")
	}

	for want, args := range map[string][]string{
		"needs --secret-file":     {"token", "--role", "operator"},
		"--role must be operator": with("--role", "admin"),
		"--subject is required":   with("--role", "rider"),
		"--subject must be":       with("--role", "rider", "--subject", "a/b"),
		"--ttl must be above 0":   with("--role", "backend", "--ttl", "0s"),
	} {
		out, log, err := hailring(t, args...)
		if err == nil || out != "" || strings.Count(log, "\n") != 1 || !strings.Contains(log, want) {
			t.Errorf("%q: exit %v, output %q, log %q; want one line with %q", args, err, out, log, want)
		}
	}
}

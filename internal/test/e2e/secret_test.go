package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hailring/hailring/internal/base/auth"
)

func TestSecretCommandAndServesRefusals(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	made, short := filepath.Join(dir, "made"), filepath.Join(dir, "short")
	check(t, os.WriteFile(short, []byte("hunter2\n"), 0o600))
	printed, _, err := hailring(t, "secret")
	check(t, err)
	_, err = auth.ParseSecret(printed)
	check(t, err)
	_, _, err = hailring(t, "secret", "--out", made)
	check(t, err)
	written, err := os.ReadFile(made)
	check(t, err)
	if info, err := os.Stat(made); err != nil || info.Mode().Perm() != 0o600 || string(written) == printed {
		t.Errorf("the file is %v, %v, and holds %q", info, err, written)
	}

	// The data directory cannot be made, so even with a check missing no port would open.
	serve := func(args ...string) []string {
		return append([]string{"serve", "--data", filepath.Join(short, "data")}, args...)
	}
	for want, args := range map[string][]string{
		"name a new file":             {"secret", "--out", made},
		"--http :0 is not a loopback": serve("--http", ":0"),
		"not a directory":             serve("--http", anyPort, "--secret-file", made),
		"has 7 characters":            serve("--secret-file", short),
		"no such file":                serve("--secret-file", made+"2"),
		"is empty: name a file":       serve("--secret-file", ""),
		"needs both":                  serve("--tls-cert", made),
		"failed to find any PEM data": serve("--tls-cert", made, "--tls-key", made),
	} {
		out, log, err := hailring(t, args...)
		if err == nil || out != "" || strings.Count(log, "\n") != 1 || !strings.Contains(log, want) {
			t.Errorf("%q: exit %v, output %q, log %q; want one line with %q", args, err, out, log, want)
		}
	}
	if now, err := os.ReadFile(made); err != nil || string(now) != string(written) {
		t.Errorf("the secret was replaced: %v", err)
	}
}

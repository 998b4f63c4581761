// Package needs is for tests that need what not every machine has, such as root or Chromium.
package needs

import (
	"os"
	"testing"
)

// Met skips the test if err says that something is missing. With SKIP_NOTHING set, as in CI, it fails instead.
func Met(t testing.TB, what string, err error) {
	t.Helper()
	if err == nil {
		return
	}
	if os.Getenv("SKIP_NOTHING") != "" {
		t.Fatalf("this test needs %s: %v", what, err)
	}
	t.Skipf("this test needs %s: %v", what, err)
}

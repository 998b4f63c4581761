// Package testkit holds the helpers that tests in every layer share. It imports
// nothing from this module.
package testkit

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Must is written Must(f())(t), and gives f's result or ends the test.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Await polls until a condition holds, and ends the test after a minute.
func Await(t testing.TB, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !met(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Needs skips the test if err says that something is missing, such as root or
// Chromium. With SKIP_NOTHING set, as in CI, it fails instead.
func Needs(t testing.TB, what string, err error) {
	t.Helper()
	if err == nil {
		return
	}
	if os.Getenv("SKIP_NOTHING") != "" {
		t.Fatalf("this test needs %s: %v", what, err)
	}
	t.Skipf("this test needs %s: %v", what, err)
}

// Repository is the path of the module's root, from any package's directory.
func Repository() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}

// RealData is the path of a file of real-world data, which is kept beside the
// repository. The test Needs it, unless WITHOUT_REAL_DATA is set.
func RealData(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Repository(), "..", "shared", "data", name)
	_, err := os.Stat(path)
	if err != nil && os.Getenv("WITHOUT_REAL_DATA") != "" {
		t.Skipf("this test needs real data: %v", err)
	}
	Needs(t, "real data", err)
	return path
}

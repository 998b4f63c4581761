// Package must ends a test on an error, so that a call's result can be used in place.
package must

import "testing"

// Get is written must.Get(f())(t), and gives f's result or ends the test.
func Get[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

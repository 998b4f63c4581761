// Package e2e holds the tests that run the built binary as real processes.
package e2e

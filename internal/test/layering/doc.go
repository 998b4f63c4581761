// Package layering holds the test of which package may import which.
package layering

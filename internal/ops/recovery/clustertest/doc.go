// Package clustertest tests package recovery on whole nodes.
package clustertest

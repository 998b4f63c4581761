// Package clustertest tests package regions on whole nodes.
package clustertest

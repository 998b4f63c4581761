// Package clustertest tests package matching on whole nodes.
package clustertest

// Package clustertest tests package roads on whole nodes.
package clustertest

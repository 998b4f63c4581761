// Package clustertest tests package sink on whole nodes.
package clustertest

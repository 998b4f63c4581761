// Package clustertest tests package trips on whole nodes.
package clustertest

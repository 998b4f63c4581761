// Package clustertest tests package overview on whole nodes.
package clustertest

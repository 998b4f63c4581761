// Package clustertest tests package node on whole nodes.
package clustertest

// Package clustertest tests package airport on whole nodes.
package clustertest

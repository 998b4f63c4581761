// Package clustertest tests package webhook on whole nodes.
package clustertest

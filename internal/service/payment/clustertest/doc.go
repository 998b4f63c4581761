// Package clustertest tests package payment on whole nodes.
package clustertest

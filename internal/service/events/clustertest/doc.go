// Package clustertest tests package events on whole nodes.
package clustertest

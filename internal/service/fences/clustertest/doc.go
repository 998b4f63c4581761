// Package clustertest tests package fences on whole nodes.
package clustertest

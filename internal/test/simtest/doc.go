// Package simtest holds only tests. They run real replicas, partition machines,
// routers and outboxes in one process, on a network and disks that misbehave.
//
// A seed fixes the order of the faults and seeds their choices. Goroutine order
// and Raft's election jitter cannot be seeded, so a failure may need -count to
// come again. For a longer search:
//
//	go test ./internal/test/simtest -run Simulation -seeds 100 -first-seed 1000
package simtest

// Package match decides which driver is asked to take which trip, where its
// stops go in the driver's plan, and where idle drivers should wait. It is pure
// and deterministic, so the live cluster and the simulator run the same code.
//
// Assign runs one round. It finds a few candidate cars for each waiting trip,
// prices the cheapest place for the trip in each car's plan, and solves the
// assignment of trips to cars exactly. Demand remembers past requests, and
// sends idle cars to where more are likely.
//
// Times are milliseconds on any one clock. A deadline of zero is no deadline.
package match

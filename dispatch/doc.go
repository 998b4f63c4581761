// Package dispatch holds the rules for trips, drivers and riders. It is pure:
// Apply turns one partition's state and a command into new state and messages,
// with no I/O, goroutine, clock or randomness.
//
// A trip, its rider and its driver usually live in three partitions, which
// share nothing but messages. The rules need each message delivered exactly
// once, and in order between any two partitions; they need no bound on delay.
//
//	rider's home        trip's partition           driver's home
//	Book ---- Create -> searching
//	                    Round: pending -- Hold --> holds the driver, if it fits
//	                    offered <-- Held/Refused --
//	                    accept, start - Progress ->
//	     <--- Close --- the end ------- Release -> frees the driver
//
// Two rules keep a driver from being booked twice. A trip names a driver only
// after Held, and a hold is freed only by the Release that the trip sends when
// the attempt ends, never by a timer.
//
// A driver's holds make one plan. A trip joins it only if the plan is still the
// one that the matcher saw and every leg stays drivable, and a trip that may
// share the car starts only after the home has agreed to a Board.
//
// Records are immutable once stored: the rules change copies, so a pointer to
// a record may be shared between goroutines. Times are Unix milliseconds.
package dispatch

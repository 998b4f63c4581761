// Package rawconn makes a TCP connection's reads and writes without the scheduler's bookkeeping.
//
// Go treats every system call as one that may block. Its monitor thread then wakes
// every 20 µs to hand the processor to another thread, which on a node that serves small
// requests takes about a tenth of the CPU. A call on a non-blocking socket never blocks.
package rawconn

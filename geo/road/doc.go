// Package road routes taxis on a street map. It is pure: no I/O, goroutine,
// clock or randomness.
//
// It is a customizable contraction hierarchy (Dibbelt, Strasser and Wagner),
// which splits the work into three phases:
//
//  1. A [Builder] turns OpenStreetMap's nodes, ways and relations into a [Graph],
//     orders it by nested dissection and contracts it. That takes seconds for a
//     city, and depends on no speed.
//  2. [Graph.Customize] applies a set of speeds and gives a [Metric], in a
//     fraction of a second.
//  3. [Metric.Leg], [Metric.Route] and [Metric.Matrix] answer in microseconds,
//     between places that [Graph.Snap] finds.
//
// Searches run on the turn graph, whose vertices are directed edges and whose
// arcs are legal turns. A forbidden turn is therefore a missing arc.
//
// A Graph and a Metric never change, and are safe for concurrent use.
package road

// Credit must be shown wherever a map's data is.
const Credit = "© OpenStreetMap contributors"

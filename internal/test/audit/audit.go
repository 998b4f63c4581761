package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
)

// shownViolations is how many violations of each check a verdict prints.
const shownViolations = 3

// A check reports each violation that it finds.
type check func(r record, report reporter)

type reporter func(format string, args ...any)

var checks = []struct {
	name string
	run  check
}{
	{"incident", checkIncidents},
	{"bad answer", checkAnswers},
	{"illegal change", checkChanges},
	{"lost write", checkDurable},
	{"lost shift", checkShifts},
	{"not linearizable", checkLinearizable},
	{"double booking", checkBookings},
	{"bad plan", checkPlans},
	{"bad edit", checkEdits},
	{"bad stop", checkStops},
	{"bad assign", checkAssigns},
	{"idempotency", checkKeys},
	{"idempotency", checkHails},
	{"bad fare", checkFares},
	{"bad payee", checkPayees},
	{"bad price", checkPrices},
	{"bad review", checkReviews},
	{"bad tip", checkTips},
	{"bad ledger", checkLedger},
	{"bad charge", checkCharges},
	{"bad charge", checkHoldings},
	{"bad books", checkManualEntries},
	{"bad books", checkStatements},
	{"bad feed", checkEvents},
	{"bad feed", checkTransactions},
	{"bad webhook", checkDeliveries},
	{"bad report", checkReport},
	{"bad replica", checkReplicas},
	{"diverged profile", checkProfiles},
	{"undone suspension", checkSuspensions},
	{"undone revocation", checkRevocations},
	{"returned erasure", checkErasures},
	{"bad residence", checkResidences},
	{"stalled region", checkLocalTrips},
	{"unsettled", checkSettled},
	{"too little work", checkWork},
}

// Violation is one breach of a guarantee, or a reason why the run proves nothing.
type Violation struct {
	Check  string
	Detail string
}

// Verdict is the outcome of an audit.
type Verdict struct {
	Violations []Violation
	history    *History
}

// Check runs every check.
func Check(h *History) Verdict {
	verdict, r := Verdict{history: h}, index(withRevisions(h))
	for _, c := range checks {
		c.run(r, func(format string, args ...any) {
			verdict.Violations = append(verdict.Violations, Violation{Check: c.name, Detail: fmt.Sprintf(format, args...)})
		})
	}
	return verdict
}

// Passed reports whether nothing was found.
func (v Verdict) Passed() bool { return len(v.Violations) == 0 }

// String gives a few lines about the run, and the first violations of each kind.
func (v Verdict) String() string {
	h, outcome := v.history, "ok"
	if !v.Passed() {
		outcome = fmt.Sprintf("FAILED (violations: %d)", len(v.Violations))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: %s: %d calls (%d with no verdict), %d trips (%d completed, %d beside another), longest stall %.1f s\n"+
		"  billing: %d ledger entries, %d charges, %d reviews, %d events\n  faults: %s",
		h.Seed, outcome, len(h.Calls), count(h.Calls, Call.Unknown), len(h.Trips), count(h.Trips, completed), joined(h.Trips),
		longestStall(h).Seconds(), len(h.Ledger), len(h.Charges), count(h.Trips, func(t client.Trip) bool { return t.Review != nil }),
		len(h.Events), tally(h.Faults))
	if len(h.People) > 0 {
		text.WriteString("\n  people: " + describePeople(h))
	}
	if len(h.Separations) > 0 {
		text.WriteString("\n  regions: " + describeRegions(index(h)))
	}
	seen := map[string]int{}
	for _, violation := range v.Violations {
		if seen[violation.Check]++; seen[violation.Check] <= shownViolations {
			fmt.Fprintf(&text, "\n  %s: %s", violation.Check, violation.Detail)
		}
	}
	return text.String()
}

func tally(faults []Fault) string {
	if len(faults) == 0 {
		return "none"
	}
	times := map[string]int{}
	for _, f := range faults {
		times[f.Kind]++
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(times)) {
		parts = append(parts, fmt.Sprintf("%d %s", times[kind], kind))
	}
	return strings.Join(parts, ", ")
}

// longestStall is the longest time during the faults in which no write to any
// trip was acknowledged.
func longestStall(h *History) (longest time.Duration) {
	moments := []time.Duration{0, h.Duration}
	for _, c := range h.Calls {
		if c.Succeeded() && (c.isAction() || c.Op == Request) && c.Returned < h.Duration {
			moments = append(moments, c.Returned)
		}
	}
	slices.Sort(moments)
	for i := 1; i < len(moments); i++ {
		longest = max(longest, moments[i]-moments[i-1])
	}
	return longest
}

func completed(t client.Trip) bool { return t.Status == client.TripCompleted }

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

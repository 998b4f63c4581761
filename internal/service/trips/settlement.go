package trips

import (
	"cmp"
	"context"
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/currency"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// maxSettlement is in minor units. It allows for a month's invoice in a currency such as IDR.
	maxSettlement     = 1_000_000_000_000
	maxReferenceBytes = 255
)

// books is the part of the Service that settles accounts.
type books struct {
	settlement    *forward.Route[dispatch.Settlement, *dispatch.Settlement]
	statementPage *forward.Route[statementRequest, partition.StatementPage]
	// compiling has a slot for each statement that this node is putting together.
	compiling chan struct{}

	settlements, statements atomic.Uint64
}

// BookStats count this node's work since it started.
type BookStats struct{ Settlements, Statements uint64 }

// BookStats may be called at any time.
func (s *Service) BookStats() BookStats {
	return BookStats{Settlements: s.settlements.Load(), Statements: s.statements.Load()}
}

func (s *Service) addBookRoutes() {
	s.settlement = route(s, "trips.settlement", s.serveSettlement)
	s.statementPage = route(s, "trips.statement", afterBarrier(serveStatement))
	s.compiling = make(chan struct{}, maxCompiling)
}

// Settle records a settlement, or gives the one that its key has already made.
func (s *Service) Settle(ctx context.Context, x dispatch.Settlement) (*dispatch.Settlement, error) {
	var err error
	if x.Account, err = ParseAccount(string(x.Account)); err != nil {
		return nil, err
	}
	x.Currency = strings.ToUpper(x.Currency)
	since := dispatch.Version2
	if x.Cause == fare.ForRiderPayout {
		since = dispatch.Version3
	}
	if err := cmp.Or(checkSettlement(x), s.config.Machines.Require(since, "a settlement")); err != nil {
		return nil, err
	}
	return s.settlement.Call(ctx, s.home(string(x.Account)), x)
}

func checkSettlement(x dispatch.Settlement) error {
	kind := cmp.Or(map[fare.Cause]string{fare.ForInvoicePaid: "account", fare.ForRiderPayout: "rider"}[x.Cause], "driver")
	switch {
	case !x.Cause.Settles():
		return fault.InvalidField("kind must be driver_payout, rider_payout, cash_handed_in or invoice_paid, not %.64q", x.Cause)
	case !strings.HasPrefix(string(x.Account), kind+":"):
		return fault.InvalidField("account must be %s:ID for the kind %s, not %q", kind, x.Cause, x.Account)
	case x.Amount == 0 || x.Amount < -maxSettlement || x.Amount > maxSettlement:
		return fault.InvalidField("amount must be from %d to %d, and not 0", -maxSettlement, maxSettlement)
	case x.Amount < 0 && strings.TrimSpace(x.Reason) == "":
		return fault.InvalidField("reason must say why a negative amount undoes an earlier %s", x.Cause)
	case !currency.Valid(x.Currency):
		return fault.InvalidField("currency must be an ISO 4217 code such as USD, not %.16q", x.Currency)
	case strings.TrimSpace(x.Key) == "":
		return fault.InvalidField("Idempotency-Key is required, since nothing else tells a retry from a second payment")
	}
	return cmp.Or(checkText("reason", x.Reason, maxReasonBytes), checkText("reference", x.Reference, maxReferenceBytes), checkKey(x.Key))
}

func (s *Service) serveSettlement(ctx context.Context, l leader, x dispatch.Settlement) (*dispatch.Settlement, error) {
	x.ID = partition.TripID{TimeMs: l.host.Now().UnixMilli(), Partition: l.id, Home: l.id, Random: rand.Uint64()}.String()
	result, err := l.propose(ctx, dispatch.Command{Settlement: &x})
	switch {
	case err != nil:
		return nil, err
	case result.Refusal != nil:
		return nil, refused(result.Refusal)
	case result.Settlement.ID == x.ID:
		s.settlements.Add(1)
	}
	return result.Settlement, nil
}

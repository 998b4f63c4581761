package trips

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	maxStatementLines = 50_000
	// maxCompiling is how many statements a node puts together at once. Others wait.
	maxCompiling = 4
	// longStatement is the number of lines from which one keeps its slot until it has been sent.
	// Shorter ones, such as a driver's, let no slow reader hold up the others.
	longStatement = 5000
	// finalAfterMs is how long ago a period must have ended to be closed. It covers clocks
	// that differ, and lets statements cost an idle partition one write in as long, at most.
	finalAfterMs = dispatch.MaxAheadMs
)

// Statement is an account's entries in a period. In each currency, Opening plus the Lines is Closing.
type Statement struct {
	// Final says that no entry can join it any more.
	Final  bool
	Totals []StatementTotal // by currency
	Lines  []StatementLine  // oldest first
	// Release must be called once the statement has been sent.
	Release func()
}

// StatementTotal sums a statement in one currency. Debits is negative.
type StatementTotal struct {
	Currency                          string
	Opening, Debits, Credits, Closing int64
}

// StatementLine is an entry, and the balance in its currency after it.
type StatementLine struct {
	partition.Entry
	Balance int64
}

type statementRequest struct {
	Query partition.StatementQuery `cbor:"1,keyasint"`
	// Close asks that the partition take no more entries in the period.
	Close bool `cbor:"2,keyasint,omitempty"`
}

// Statement reads every partition once, so each entry counts once, either in the opening
// balance or as a line. The period excludes toMs.
func (s *Service) Statement(ctx context.Context, account fare.Account, fromMs, toMs int64) (*Statement, error) {
	switch {
	case !strings.Contains(string(account), ":"):
		return nil, fault.InvalidField("account must be driver:ID, account:ID or rider:ID; read the firm's own accounts from /v1/ledger")
	case toMs < fromMs:
		return nil, fault.InvalidField("to must not be before from")
	}
	if err := s.config.Machines.Require(dispatch.Version2, "a statement"); err != nil {
		return nil, err
	}
	select {
	case s.compiling <- struct{}{}:
	case <-ctx.Done():
		return nil, fault.New(fault.Unavailable, "unavailable", "this node is busy with other statements")
	}
	release := sync.OnceFunc(func() { <-s.compiling })
	request := statementRequest{
		Query: partition.StatementQuery{Account: account, From: fromMs, To: toMs},
		Close: toMs <= s.config.Host.Now().UnixMilli()-finalAfterMs && !s.config.Host.ClockWrong(),
	}
	var lines atomic.Int64
	parts, err := partition.AskAll(ctx, s.config.Machines, func(ctx context.Context, p int, r statementRequest) (partition.StatementPage, error) {
		return s.statementPart(ctx, p, r, &lines)
	}, request)
	if err != nil {
		release()
		return nil, err
	}
	statement := compileStatement(parts)
	statement.Final, statement.Release = request.Close, release
	if len(statement.Lines) < longStatement {
		release()
	}
	s.statements.Add(1)
	return statement, nil
}

// statementPart joins one partition's pages. lines counts those of all partitions.
func (s *Service) statementPart(ctx context.Context, p int, r statementRequest, lines *atomic.Int64) (whole partition.StatementPage, _ error) {
	for {
		page, err := s.statementPage.Call(ctx, p, r)
		if err != nil {
			return whole, err
		}
		if lines.Add(int64(len(page.Entries))) > maxStatementLines {
			return whole, fault.New(fault.Invalid, "statement_too_long", "the period has over %d lines: ask for it in shorter ones", maxStatementLines)
		}
		whole.Opening, whole.Entries = append(whole.Opening, page.Opening...), append(whole.Entries, page.Entries...)
		if page.Next == nil {
			return whole, nil
		}
		r.Query.After = *page.Next
	}
}

// serveStatement closes the period by moving the partition's clock past it: no posting is dated before that clock.
func serveStatement(ctx context.Context, l leader, r statementRequest) (partition.StatementPage, error) {
	if r.Close && l.Clock() < r.Query.To {
		now := l.host.Now().UnixMilli()
		if now < r.Query.To {
			return partition.StatementPage{}, fault.New(fault.Unavailable, "clock_wrong", "the period has not ended by the clock of partition %d", l.id)
		}
		if _, err := l.propose(ctx, dispatch.Command{At: now, Tick: true}); err != nil {
			return partition.StatementPage{}, err
		}
	}
	return l.Statement(r.Query)
}

func compileStatement(parts []partition.StatementPage) *Statement {
	var statement Statement
	total := func(currency string) *StatementTotal {
		i, found := slices.BinarySearchFunc(statement.Totals, currency, func(t StatementTotal, c string) int { return cmp.Compare(t.Currency, c) })
		if !found {
			statement.Totals = slices.Insert(statement.Totals, i, StatementTotal{Currency: currency})
		}
		return &statement.Totals[i]
	}
	for _, part := range parts {
		for _, b := range part.Opening {
			t := total(b.Currency)
			t.Opening, t.Closing = t.Opening+b.Amount, t.Closing+b.Amount
		}
		for _, e := range part.Entries {
			statement.Lines = append(statement.Lines, StatementLine{Entry: e})
		}
	}
	slices.SortFunc(statement.Lines, func(a, b StatementLine) int { return a.Compare(b.Position) })
	for i, line := range statement.Lines {
		t := total(line.Currency)
		t.Debits, t.Credits, t.Closing = t.Debits+min(line.Amount, 0), t.Credits+max(line.Amount, 0), t.Closing+line.Amount
		statement.Lines[i].Balance = t.Closing
	}
	return &statement
}

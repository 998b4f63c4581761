package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/google/renameio/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/export"
)

// PlanRecovery gets the plan, and saves its differences to a file, if it has any and
// path is not empty. A request that confirms a plan with differences needs the path.
func PlanRecovery(ctx context.Context, api *client.Client, request client.RecoveryRequest, path string, progress io.Writer) (client.RecoveryPlan, error) {
	plan, err := api.RecoveryPlan(ctx, request.Keep...)
	switch count, partitions := differences(plan); {
	case err != nil || count == 0:
	case path != "":
		if err = saveDifferences(ctx, api, partitions, path); err == nil {
			fmt.Fprintf(progress, "saved every version of %d trips to %s\n", count, path)
		}
	case request.Plan != "":
		err = fmt.Errorf("the replicas disagree on %d trips, and the versions not kept would be gone for good: save them with --out FILE", count)
	}
	return plan, err
}

// Recover carries out a plan.
func Recover(ctx context.Context, api *client.Client, request client.RecoveryRequest) (client.Recovery, error) {
	done, err := api.Recover(ctx, request)
	if _, answered := errors.AsType[*client.Problem](err); err != nil && !answered {
		err = fmt.Errorf("the recovery gave no answer; it goes on while its node runs, and is safe to run again at any node: %w", err)
	}
	return done, err
}

func differences(plan client.RecoveryPlan) (count int, partitions []int) {
	counts := map[int]int{}
	for _, r := range plan.Rebuild {
		counts[r.Partition] = r.Differences
	}
	for _, r := range plan.Recopy {
		counts[r.Partition] = max(counts[r.Partition], r.Differences)
	}
	for _, p := range slices.Sorted(maps.Keys(counts)) {
		if counts[p] > 0 {
			count, partitions = count+counts[p], append(partitions, p)
		}
	}
	return count, partitions
}

// saveDifferences writes one JSON object a line. It replaces no other file, which
// may be the only record of what an interrupted recovery has discarded.
func saveDifferences(ctx context.Context, api *client.Client, partitions []int, path string) error {
	var lines bytes.Buffer
	for _, p := range partitions {
		for difference, err := range api.Differences(ctx, p) {
			if err = cmp.Or(err, json.NewEncoder(&lines).Encode(difference)); err != nil {
				return err
			}
		}
	}
	return export.Replace(path, "leave it out", func(file io.Writer) error {
		if earlier, _ := os.ReadFile(path); len(earlier) > 0 && !bytes.Equal(earlier, lines.Bytes()) {
			return fmt.Errorf("--out %s already holds something else: name another file", path)
		}
		_, err := lines.WriteTo(file)
		return err
	}, renameio.WithPermissions(0o600))
}

// PrintRecoveryPlan writes what a recovery would do, and the next step.
func PrintRecoveryPlan(out io.Writer, plan client.RecoveryPlan) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(plan.Electing) > 0 {
		fmt.Fprintf(w, "Partitions %v have a majority and are electing a leader. They are left alone.\n", plan.Electing)
	}
	if plan.Idle() {
		fmt.Fprintln(w, "There is nothing to recover.")
		return w.Flush()
	}
	if len(plan.Sealed) > 0 {
		fmt.Fprintf(w, "A recovery has sealed %d partitions and is not finished.\n\n", len(plan.Sealed))
	}
	printRebuilds(w, plan.Rebuild)
	for _, r := range plan.Recopy {
		fmt.Fprintf(w, "Partition %d: discard the replica on %s and copy it from the leader. It halted: %s\n", r.Partition, r.Node, plain(r.Detail))
		if r.Differences > 0 {
			fmt.Fprintf(w, "  It has %d trips, or changes to them, that the leader lacks.\n", r.Differences)
		}
	}
	if len(plan.Retire) > 0 {
		fmt.Fprintf(w, "These nodes would be removed for good: %s.\nIf one has sound data, start it instead. If not, make sure that they stay off.\n", strings.Join(plan.Retire, ", "))
	}
	if count, _ := differences(plan); count > 0 {
		fmt.Fprintf(w, "The replicas disagree on %d trips. --out FILE saves every version of them. Where a partition has stopped, --keep NODE picks the side.\n", count)
	}
	fmt.Fprintln(w)
	for _, obstacle := range plan.Obstacles {
		fmt.Fprintln(w, "!", obstacle)
	}
	if fmt.Fprint(w, "Nothing was changed."); plan.ID != "" {
		fmt.Fprintf(w, " To go ahead, run this again with --confirm %s", plan.ID)
	}
	fmt.Fprintln(w)
	return w.Flush()
}

func printRebuilds(w io.Writer, rebuilds []client.Rebuild) {
	if len(rebuilds) == 0 {
		return
	}
	var causes []string
	fmt.Fprintln(w, "PARTITION\tCAUSE\tSURVIVOR\tMAY LACK WRITES SINCE\tTRIPS THAT ANOTHER REPLICA LACKS")
	for _, r := range rebuilds {
		since, ahead := "-", []string(nil)
		if r.Since != nil {
			since = r.Since.Format(time.RFC3339)
		} else if r.Survivor != "" {
			since = "any time"
		}
		for _, replica := range r.Replicas {
			if replica.Ahead > 0 {
				ahead = append(ahead, fmt.Sprintf("%d on %s", replica.Ahead, replica.Node))
			}
			if replica.Unreadable != "" {
				causes = append(causes, fmt.Sprintf("Partition %d cannot be read on %s", r.Partition, plain(replica.Unreadable)))
			} else if r.Cause == client.ReplicasHalted && replica.Halted != "" {
				causes = append(causes, fmt.Sprintf("Partition %d halted: %s. An entry that still fails is skipped.", r.Partition, plain(replica.Halted)))
			}
		}
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\n", r.Partition, r.Cause, cmp.Or(r.Survivor, "-"), since, cmp.Or(strings.Join(ahead, ", "), "-"))
	}
	fmt.Fprintln(w)
	for _, cause := range slices.Compact(causes) {
		fmt.Fprintln(w, cause)
	}
}

// PrintRecovery writes what a recovery has done, and what is left to the operator.
func PrintRecovery(out io.Writer, done client.Recovery) error {
	plan := done.Plan
	if plan.Idle() {
		return PrintRecoveryPlan(out, plan)
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Recovered. Partitions rebuilt: %d. Replicas being copied again: %d. Nodes removed: %d.\n", len(plan.Rebuild), len(plan.Recopy), len(plan.Retire))
	for _, skipped := range done.Skipped {
		fmt.Fprintf(w, "Partition %d skipped log entries %v, which could not be applied.\n", skipped.Partition, skipped.Indexes)
	}
	if len(done.Trips) > 0 {
		fmt.Fprintln(w, "\nTRIP\tRIDER\tDRIVER\tWAS\tNOW")
	}
	for _, t := range done.Trips {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", t.TripID, plain(cmp.Or(t.RiderID, "-")), plain(cmp.Or(t.DriverID, "-")), cmp.Or(t.Was, "-"), cmp.Or(t.Now, "lost"))
	}
	if len(done.Transfers) > 0 {
		fmt.Fprintln(w, "\nAT STRIPE\tTRIP\tKIND\tMINOR UNITS\tLEDGER")
	}
	for _, x := range done.Transfers {
		ledger := "posted"
		if !x.Posted {
			ledger = "NOT posted: keep it or refund it at Stripe"
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%d %s\t%s\n", plain(x.Reference), x.TripID, plain(string(x.Kind)), x.Amount, plain(x.Currency), ledger)
	}
	if !done.StripeChecked && plan.Reconciles() {
		fmt.Fprintln(w, "\nStripe was not asked, so any charge that the ledger lacks is not listed.")
	}
	return w.Flush()
}

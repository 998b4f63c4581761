// Package admin is the work behind the operator's commands, done through the
// HTTP API.
package admin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/hailring/hailring/client"
)

const (
	statusTimeout = 5 * time.Second
	// maxListed keeps a list of partitions to one line.
	maxListed = 16
)

// Status asks for the cluster's state, giving up sooner than an application would.
func Status(ctx context.Context, api *client.Client) (client.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return api.Cluster(ctx)
}

// PrintStatus writes a verdict, a table of the nodes, and whatever needs attention.
func PrintStatus(out io.Writer, cluster client.Cluster) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	switch {
	case cluster.ClusterID == "":
		fmt.Fprintf(w, "No cluster yet. Nodes found: %d.\n", len(cluster.Nodes))
	case cluster.Healthy:
		fmt.Fprintf(w, "Cluster %s is healthy. Nodes: %d. Partitions: %d.\n", cluster.ClusterID, len(cluster.Nodes), len(cluster.Partitions))
	default:
		fmt.Fprintf(w, "Cluster %s is NOT healthy. Nodes: %d. Partitions: %d.\n", cluster.ClusterID, len(cluster.Nodes), len(cluster.Partitions))
	}

	fmt.Fprintln(w, "\nNODE\tSTATE\tHTTP\tZONE\tREPLICAS\tLEADS")
	for _, n := range cluster.Nodes {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d\t%d\n", n.ID, n.State, n.HTTP, plain(cmp.Or(n.Zone, "-")), n.Replicas, n.Leaders)
	}
	noteUpgrade(w, cluster)
	if len(cluster.Problems) > 0 {
		fmt.Fprintln(w)
	}
	for _, problem := range cluster.Problems {
		fmt.Fprintln(w, "!", problem)
	}
	listPartitions(w, cluster, "No leader:", func(p client.Partition) bool { return p.Leader == "" })
	listPartitions(w, cluster, "Halted:", func(p client.Partition) bool { return len(p.Halted) > 0 })
	listPartitions(w, cluster, "At risk:", func(p client.Partition) bool { return p.Leader != "" && p.AtRisk })
	listPartitions(w, cluster, "Moving:", func(p client.Partition) bool { return p.Moving })
	noteRegion(w, cluster.Region, cluster.Links)
	return w.Flush()
}

// noteUpgrade names the nodes that hold the cluster's version back.
func noteUpgrade(w io.Writer, cluster client.Cluster) {
	var behind []string
	newest := cluster.Version
	for _, n := range cluster.Nodes {
		if newest = max(newest, n.Version); n.Version <= cluster.Version || n.State == "dead" {
			behind = append(behind, n.ID)
		}
	}
	if cluster.ClusterID != "" && newest > cluster.Version && len(behind) > 0 {
		fmt.Fprintf(w, "\nThe cluster is at version %d. It rises to %d once these nodes run the new build: %s.\n", cluster.Version, newest, strings.Join(behind, ", "))
	}
}

func listPartitions(w io.Writer, cluster client.Cluster, label string, match func(client.Partition) bool) {
	var ids []string
	for _, p := range cluster.Partitions {
		if match(p) {
			ids = append(ids, strconv.Itoa(p.ID))
		}
	}
	if len(ids) > maxListed {
		ids = append(ids[:maxListed], fmt.Sprintf("and %d more", len(ids)-maxListed))
	}
	if len(ids) > 0 {
		fmt.Fprintf(w, "  %s\t%s\n", label, strings.Join(ids, " "))
	}
}

// plain escapes what a terminal would take for a command.
func plain(text string) string {
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/node"
	"github.com/urfave/cli/v3"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:  "check",
		Usage: "compare every partition's replicas now, and fence any odd one",
		Flags: append(clientFlags(), jsonFlag()),
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			check, err := api.CheckReplicas(ctx)
			if err := printResult(cmd, check, err, func(out io.Writer) error { return printCheck(out, check) }); err != nil {
				return err
			}
			switch {
			case !check.Same:
				return errors.New("some replicas differ: see hailring status")
			case !check.Complete:
				return errors.New("some replicas did not answer: see hailring status")
			}
			return nil
		}),
	}
}

func printCheck(out io.Writer, check client.ReplicaCheck) error {
	var same int
	for _, p := range check.Partitions {
		if len(p.Differing) > 0 {
			fmt.Fprintf(out, "Partition %d: the replica on %s differs from that on %s.\n", p.ID, strings.Join(p.Differing, " and "), strings.Join(p.Agreeing, " and "))
		} else if len(p.Agreeing) > 0 {
			same++
		}
	}
	_, err := fmt.Fprintf(out, "The replicas that answered agree in %d of %d partitions.\n", same, len(check.Partitions))
	return err
}

func salvageCommand() *cli.Command {
	return &cli.Command{
		Name:  "salvage",
		Usage: "turn a directory that was refused as an old copy into a new node that recover can read",
		Description: "Use it only when no better copy of the data is left. The node's replicas stay halted\n" +
			"and never vote, until `hailring recover` rebuilds a partition from them.",
		Flags: []cli.Flag{&cli.StringFlag{Name: "data", Required: true, Sources: env("data"), Usage: "the refused `DIR`"}},
		Action: withArgs(0, func(_ context.Context, cmd *cli.Command) error {
			id, err := node.Salvage(cmd.String("data"))
			if err == nil {
				fmt.Fprintf(cmd.Root().Writer, "The directory is now node %s. Start it with hailring serve, and then run hailring recover.\n", id)
			}
			return err
		}),
	}
}

package main

import (
	"context"
	"fmt"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/urfave/cli/v3"
)

// withClient adapts an action that takes the given number of arguments and talks to a cluster.
func withClient(args int, action func(context.Context, *cli.Command, *client.Client) error) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		if err := needArgs(cmd, args); err != nil {
			return err
		}
		api, err := newClient(cmd)
		if err != nil {
			return err
		}
		defer api.Close()
		return action(ctx, cmd, api)
	}
}

func printCluster(cmd *cli.Command, cluster client.Cluster, err error) error {
	switch {
	case err != nil:
		return err
	case cmd.Bool("json"):
		return printJSON(cmd, cluster)
	}
	return admin.PrintStatus(cmd.Root().Writer, cluster)
}

func initCommand() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "found a cluster, once every --join node is up; safe to repeat",
		Flags: append(clientFlags(), jsonFlag(),
			&cli.IntFlag{Name: "partitions", DefaultText: "64", Sources: env("partitions"), Usage: "`N` partitions, fixed for the cluster's life"}),
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			cluster, err := api.Init(ctx, client.InitRequest{Partitions: cmd.Int("partitions")})
			return printCluster(cmd, cluster, err)
		}),
	}
}

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "show which nodes are up, what is moving and what is at risk",
		Flags: append(clientFlags(), jsonFlag()),
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			cluster, err := admin.Status(ctx, api)
			return printCluster(cmd, cluster, err)
		}),
	}
}

func decommissionCommand() *cli.Command {
	return &cli.Command{
		Name:      "decommission",
		Usage:     "move a node's replicas to the others and remove it for good",
		ArgsUsage: "NODE_ID",
		Flags: append(clientFlags(),
			&cli.BoolFlag{Name: "no-wait", Sources: env("no-wait"), Usage: "return once the move has begun"}),
		Action: withClient(1, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			id, outcome := cmd.Args().First(), "has left the cluster"
			var err error
			if cmd.Bool("no-wait") {
				outcome, err = "is leaving", api.Decommission(ctx, id)
			} else {
				err = admin.Decommission(ctx, clientConfig(cmd), id, cmd.Root().ErrWriter)
			}
			if err == nil {
				fmt.Fprintln(cmd.Root().Writer, "node", id, outcome)
			}
			return err
		}),
	}
}

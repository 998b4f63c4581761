package main

import (
	"context"
	"fmt"
	"io"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/urfave/cli/v3"
)

func printCluster(cmd *cli.Command, cluster client.Cluster, err error) error {
	return printResult(cmd, cluster, err, func(out io.Writer) error { return admin.PrintStatus(out, cluster) })
}

func initCommand() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "found a cluster, once every --join node is up; safe to repeat",
		Flags: append(clientFlags(), jsonFlag(),
			&cli.IntFlag{Name: "partitions", DefaultText: "64", Sources: env("partitions"), Usage: "`N` partitions, fixed for the cluster's life"},
			&cli.StringFlag{Name: "region", Sources: env("region"), Usage: "`NAME` of the cluster, if it is to be one of several regions"}),
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			cluster, err := api.Init(ctx, client.InitRequest{Partitions: cmd.Int("partitions"), Region: cmd.String("region")})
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

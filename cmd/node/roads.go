package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/urfave/cli/v3"
)

func roadsCommand() *cli.Command {
	return &cli.Command{
		Name:     "roads",
		Usage:    "load, list and delete street maps, and learn their speeds",
		Commands: []*cli.Command{loadRoadsCommand(), learnRoadsCommand(), listRoadsCommand(), deleteRoadsCommand()},
		Action:   showSubcommands,
	}
}

func loadRoadsCommand() *cli.Command {
	return &cli.Command{
		Name:      "load",
		Usage:     "replace a map with an OpenStreetMap extract: .osm.pbf, or XML that is plain or compressed",
		ArgsUsage: "FILE",
		Flags: append(clientFlags(), jsonFlag(),
			&cli.StringFlag{Name: "name", Sources: env("name"), Usage: "`NAME` of the map (default: the file's, up to its first dot)"},
			&cli.StringFlag{Name: "time-zone", Sources: env("time-zone"), Usage: "IANA `ZONE` of the map's hours of the week (default: the tariff's there, else UTC)"}),
		Action: withClient(1, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			options := client.MapOptions{TimeZone: cmd.String("time-zone")}
			loaded, err := admin.LoadMap(ctx, api, cmd.Args().First(), cmd.String("name"), options, cmd.Root().ErrWriter)
			return printResult(cmd, loaded, err, func(out io.Writer) error { return admin.PrintMaps(out, loaded) })
		}),
	}
}

func listRoadsCommand() *cli.Command {
	return &cli.Command{
		Name:  "list",
		Usage: "show each map's size, bounds and time zone",
		Flags: append(clientFlags(), jsonFlag()),
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			list, err := api.Maps(ctx)
			return printResult(cmd, list, err, func(out io.Writer) error { return admin.PrintMaps(out, list.Maps...) })
		}),
	}
}

func deleteRoadsCommand() *cli.Command {
	return &cli.Command{
		Name:      "delete",
		Usage:     "remove a map and the speeds learnt on it",
		ArgsUsage: "NAME",
		Flags:     append(clientFlags(), &cli.StringFlag{Name: "name", Usage: "`NAME` of the map, in place of the argument"}),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			name, args := cmd.String("name"), 0
			if !cmd.IsSet("name") {
				name, args = cmd.Args().First(), 1
			}
			return withClient(args, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
				if name == "" {
					return errors.New("the map's name is empty")
				}
				if err := api.DeleteMap(ctx, name); err != nil {
					return err
				}
				_, err := fmt.Fprintf(cmd.Root().Writer, "map %q is deleted\n", name)
				return err
			})(ctx, cmd)
		},
	}
}

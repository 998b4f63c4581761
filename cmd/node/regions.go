package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/urfave/cli/v3"
)

func regionsCommand() *cli.Command {
	return &cli.Command{
		Name:   "regions",
		Usage:  "join clusters that each serve an area, and watch their links",
		Action: showSubcommands,
		Commands: []*cli.Command{{
			Name: "name", Usage: "give a founded cluster its name as a region, once", ArgsUsage: "NAME", Flags: append(clientFlags(), jsonFlag()),
			Action: withClient(1, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
				list, err := api.NameRegion(ctx, cmd.Args().First())
				return printRegions(cmd, list, err)
			}),
		}, {
			Name: "set", Usage: "tell a cluster of a region, which may be itself", ArgsUsage: "NAME AREA.geojson",
			Flags: append(clientFlags(), jsonFlag(),
				&cli.StringSliceFlag{Name: "nodes", Sources: env("region-nodes"), Usage: "`URLS` at which other regions reach that region's nodes; required"}),
			Action: withClient(2, setRegion),
		}, {
			Name: "list", Usage: "show each region, with its link and lag", Flags: append(clientFlags(), jsonFlag()),
			Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
				list, err := api.Regions(ctx)
				return printRegions(cmd, list, err)
			}),
		}, {
			Name: "reclaim", Usage: "take over the drivers of a region that is dead", ArgsUsage: "NAME", Flags: append(clientFlags(), jsonFlag()),
			Action: withClient(1, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
				taken, err := api.ReclaimDrivers(ctx, cmd.Args().First())
				return printResult(cmd, taken, err, func(out io.Writer) error {
					_, err := fmt.Fprintf(out, "Drivers reclaimed: %d.\n", taken.Drivers)
					return err
				})
			}),
		}, {
			Name: "delete", Usage: "make a cluster forget a region, and take over its drivers", ArgsUsage: "NAME",
			Flags: append(clientFlags(), jsonFlag(), &cli.BoolFlag{Name: "force", Sources: env("force"), Usage: "even if that region is up, or a third cannot be reached"}),
			Action: withClient(1, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
				if err := api.DeleteRegion(ctx, cmd.Args().First(), cmd.Bool("force")); err != nil {
					return err
				}
				list, err := api.Regions(ctx)
				return printRegions(cmd, list, err)
			}),
		}},
	}
}

func setRegion(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	if len(cmd.StringSlice("nodes")) == 0 {
		return errors.New("--nodes is required: it lists the URLs of that region's nodes")
	}
	file, err := os.Open(cmd.Args().Get(1))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := admin.SetRegion(ctx, api, cmd.Args().First(), cmd.StringSlice("nodes"), file); err != nil {
		return err
	}
	list, err := api.Regions(ctx)
	return printRegions(cmd, list, err)
}

func printRegions(cmd *cli.Command, list client.RegionList, err error) error {
	return printResult(cmd, list, err, func(out io.Writer) error { return admin.PrintRegions(out, list) })
}

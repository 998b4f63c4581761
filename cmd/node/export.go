package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/export"
	"github.com/urfave/cli/v3"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:     "export",
		Usage:    "write trips or the ledger as CSV",
		Commands: []*cli.Command{exportTripsCommand(), exportLedgerCommand()},
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.Args().Present() {
				return fmt.Errorf("there is no export %q: choose trips or ledger", cmd.Args().First())
			}
			return fmt.Errorf("%s needs trips or ledger", cmd.FullName())
		},
	}
}

func exportTripsCommand() *cli.Command {
	return &cli.Command{
		Name:  "trips",
		Usage: "write one row for each trip, newest first",
		Flags: append(exportFlags(),
			&cli.StringFlag{Name: "status", Sources: env("status"), Usage: "only trips with this `STATUS`"},
			&cli.StringFlag{Name: "city", Sources: env("city"), Usage: "only trips in the city with this `ID`"},
			&cli.StringFlag{Name: "rider", Sources: env("rider"), Usage: "only trips of the rider with this `ID`"},
			&cli.StringFlag{Name: "driver", Sources: env("driver"), Usage: "only trips of the driver with this `ID`"}),
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			filter := client.TripFilter{
				Status: client.TripStatus(cmd.String("status")), City: cmd.String("city"), RiderID: cmd.String("rider"), DriverID: cmd.String("driver"),
			}
			return writeExport(cmd, func(period export.Period, out io.Writer) (int, error) {
				return export.Trips(ctx, api, filter, period, out)
			})
		}),
	}
}

func exportLedgerCommand() *cli.Command {
	return &cli.Command{
		Name:  "ledger",
		Usage: "write one row for each ledger entry",
		Flags: append(exportFlags(),
			&cli.StringFlag{Name: "account", Sources: env("account"), Usage: "only entries of this `ACCOUNT`, such as driver:ann or platform"},
			&cli.StringFlag{Name: "trip", Sources: env("trip"), Usage: "only entries of the trip with this `ID`"}),
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			filter := client.LedgerFilter{Account: cmd.String("account"), TripID: strings.TrimSpace(cmd.String("trip"))}
			return writeExport(cmd, func(period export.Period, out io.Writer) (int, error) {
				return export.Ledger(ctx, api, filter, period, out)
			})
		}),
	}
}

func exportFlags() []cli.Flag {
	return append(clientFlags(),
		&cli.StringFlag{Name: "out", Sources: env("out"), Usage: "write to `FILE`, not to standard output"},
		&cli.StringFlag{Name: "since", Sources: env("since"), Usage: "from this `TIME` on, such as 2026-03-01 (UTC) or 2026-03-01T00:00-05:00"},
		&cli.StringFlag{Name: "before", Sources: env("before"), Usage: "up to, and not including, this `TIME`"})
}

func writeExport(cmd *cli.Command, write func(export.Period, io.Writer) (rows int, err error)) error {
	period, err := export.ParsePeriod(cmd.String("since"), cmd.String("before"))
	if err != nil {
		return err
	}
	path := cmd.String("out")
	if path == "" || path == "-" {
		_, err := write(period, cmd.Root().Writer)
		return err
	}
	var rows int
	err = export.ToFile(path, func(out io.Writer) (err error) {
		rows, err = write(period, out)
		return err
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.Root().ErrWriter, "wrote %s (rows: %d)\n", path, rows)
	return err
}

package main

import (
	"context"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/hailring/hailring/internal/tool/export"
	"github.com/urfave/cli/v3"
)

func postCashCommand() *cli.Command {
	return &cli.Command{
		Name:  "post-cash",
		Usage: "enter the cash of trips from before cluster version 2 in the ledger; safe to repeat",
		Description: "Each driver is debited with the cash fares and tips that they took, and each rider credited.\n" +
			"Without --apply it only shows what it would post.",
		Flags: append(clientFlags(),
			&cli.BoolFlag{Name: "apply", Sources: env("apply"), Usage: "write the postings, which cannot be removed"},
			&cli.StringFlag{Name: "since", Sources: env("since"), Usage: "only trips booked from this `TIME` on, such as 2026-03-01 (UTC)"}),
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			period, err := export.ParsePeriod(cmd.String("since"), "")
			if err != nil {
				return err
			}
			return admin.PostCash(ctx, api, period.Since, cmd.Bool("apply"), cmd.Root().Writer)
		}),
	}
}

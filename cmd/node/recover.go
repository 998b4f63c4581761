package main

import (
	"context"
	"io"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/urfave/cli/v3"
)

func recoverCommand() *cli.Command {
	return &cli.Command{
		Name:        "recover",
		Usage:       "rebuild partitions that have lost their quorum or halted",
		Description: "Without --confirm it only prints its plan: which partitions, from which survivor, and what may be missing.",
		Flags: append(clientFlags(), jsonFlag(),
			&cli.StringFlag{Name: "confirm", Sources: env("confirm"), Usage: "carry out the `PLAN` that was printed"},
			&cli.StringSliceFlag{Name: "keep", Sources: env("keep"), Usage: "where replicas conflict, keep this `NODE`'s; or the first of several, separated by commas"},
			&cli.StringFlag{Name: "out", Sources: env("out"), Usage: "save the trips and money on which replicas conflict to `FILE`"},
			&cli.BoolFlag{Name: "without-stripe", Sources: env("without-stripe"), Usage: "do not ask Stripe for charges that the ledger lacks"}),
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			request := client.RecoveryRequest{Plan: cmd.String("confirm"), Keep: list(cmd, "keep"), WithoutStripe: cmd.Bool("without-stripe")}
			plan, err := admin.PlanRecovery(ctx, api, request, cmd.String("out"), cmd.Root().ErrWriter)
			if err != nil || request.Plan == "" {
				return printResult(cmd, plan, err, func(out io.Writer) error { return admin.PrintRecoveryPlan(out, plan) })
			}
			done, err := admin.Recover(ctx, api, request)
			return printResult(cmd, done, err, func(out io.Writer) error { return admin.PrintRecovery(out, done) })
		}),
	}
}

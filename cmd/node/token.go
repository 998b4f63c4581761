package main

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"strings"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/urfave/cli/v3"
)

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name:        "token",
		Usage:       "make an API token",
		Description: "It needs no running node. Send it as Authorization: Bearer TOKEN, or give it to --token.",
		Flags: []cli.Flag{
			secretFileFlag(),
			&cli.StringFlag{Name: "role", Sources: env("role"), Usage: "`ROLE`: operator, dispatcher, backend, driver, rider or monitor"},
			&cli.StringFlag{Name: "subject", DefaultText: "for an operator or dispatcher, your user name", Sources: env("subject"),
				Usage: "the driver's or rider's `ID`, or a name for any other role"},
			&cli.DurationFlag{Name: "ttl", Value: time.Hour, Sources: env("ttl"), Usage: "how long it lasts, as a `DURATION` such as 90s, 15m or 720h"},
		},
		Action: withArgs(0, printToken),
	}
}

func printToken(_ context.Context, cmd *cli.Command) error {
	secret, err := loadSecret(cmd)
	switch {
	case err != nil:
		return err
	case secret == nil:
		return errors.New("hailring token needs --secret-file, the file that the nodes were started with")
	case cmd.Duration("ttl") <= 0:
		return fmt.Errorf("--ttl must be above 0, not %v", cmd.Duration("ttl"))
	}
	caller := auth.Caller{Role: auth.Role(strings.ToLower(strings.TrimSpace(cmd.String("role")))), Subject: cmd.String("subject")}
	if caller.Subject == "" && (caller.Role == auth.Operator || caller.Role == auth.Dispatcher) {
		if account, err := user.Current(); err == nil { // a container may have none
			caller.Subject = account.Username
		}
	}
	text, err := auth.Sign(secret.TokenKeys()[0], caller, time.Now().Add(cmd.Duration("ttl")))
	if err != nil {
		return fmt.Errorf("--%w", err) // it starts with the flag's name
	}
	_, err = fmt.Fprintln(cmd.Root().Writer, text)
	return err
}

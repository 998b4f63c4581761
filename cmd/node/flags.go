package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/urfave/cli/v3"
)

// env names a flag's environment variable.
func env(flag string) cli.ValueSourceChain {
	return cli.EnvVars("HAILRING_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")))
}

func clientFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "url", Value: []string{"http://127.0.0.1:8080"}, Sources: env("url"), Usage: "`URL`s of any nodes, separated by commas"},
		&cli.StringFlag{Name: "token", Sources: env("token"), Usage: "API `TOKEN`, for a cluster with a secret"},
	}
}

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Sources: env("json"), Usage: "print the result as JSON"}
}

// list gives a comma-separated flag's items, without the blanks that people type around them.
func list(cmd *cli.Command, flag string) (items []string) {
	for _, item := range cmd.StringSlice(flag) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func clientConfig(cmd *cli.Command) client.Config {
	return client.Config{URLs: list(cmd, "url"), Token: cmd.String("token")}
}

// showSubcommands is the action of a command that only groups others.
func showSubcommands(_ context.Context, cmd *cli.Command) error {
	if cmd.Args().Present() {
		return fmt.Errorf("there is no command %q: see %s --help", cmd.Args().First(), cmd.FullName())
	}
	return cli.ShowSubcommandHelp(cmd)
}

// withArgs refuses too many or too few arguments, which a mistyped flag becomes.
func withArgs(count int, action cli.ActionFunc) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		switch got := cmd.Args().Len(); {
		case got > count:
			return fmt.Errorf("unexpected argument %q: see %s --help", cmd.Args().Get(count), cmd.FullName())
		case got < count:
			return fmt.Errorf("%s needs %s", cmd.FullName(), cmd.ArgsUsage)
		}
		return action(ctx, cmd)
	}
}

// withClient is withArgs for an action that talks to a cluster.
func withClient(args int, action func(context.Context, *cli.Command, *client.Client) error) cli.ActionFunc {
	return withArgs(args, func(ctx context.Context, cmd *cli.Command) error {
		api, err := client.New(clientConfig(cmd))
		if err != nil {
			return err
		}
		defer api.Close()
		return action(ctx, cmd, api)
	})
}

// printResult prints a result as text, or as JSON with --json, unless err is set.
func printResult[T any](cmd *cli.Command, result T, err error, asText func(io.Writer) error) error {
	if err != nil {
		return err
	}
	if !cmd.Bool("json") {
		return asText(cmd.Root().Writer)
	}
	encoder := json.NewEncoder(cmd.Root().Writer)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// printReport is printResult for a result that formats itself.
func printReport(cmd *cli.Command, report fmt.Stringer) error {
	return printResult(cmd, report, nil, func(out io.Writer) error {
		_, err := fmt.Fprint(out, report)
		return err
	})
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/urfave/cli/v3"
)

func secretCommand() *cli.Command {
	return &cli.Command{
		Name:        "secret",
		Usage:       "make a secret for a cluster",
		Description: "Give every node a copy, with --secret-file. Whoever has it has the cluster.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", DefaultText: "standard output", Sources: env("out"), Usage: "write a new `FILE` that only you can read"},
		},
		Action: withArgs(0, func(_ context.Context, cmd *cli.Command) error {
			if path := cmd.String("out"); path != "" {
				return writeSecret(path)
			}
			_, err := fmt.Fprintln(cmd.Root().Writer, auth.GenerateSecret())
			return err
		}),
	}
}

func writeSecret(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a cluster may depend on it: name a new file", path)
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, auth.GenerateSecret())
	return errors.Join(err, file.Close())
}

func secretFileFlag() cli.Flag {
	return &cli.StringFlag{Name: "secret-file", Sources: env("secret-file"), Usage: "`FILE` with the cluster's secret, from hailring secret"}
}

// loadSecret gives nil without --secret-file. An empty name, as from a shell
// variable that was never set, is an error and not an open node.
func loadSecret(cmd *cli.Command) (*auth.Secret, error) {
	switch path := cmd.String("secret-file"); {
	case path != "":
		return auth.LoadSecret(path)
	case cmd.IsSet("secret-file"):
		return nil, errors.New("--secret-file (or HAILRING_SECRET_FILE) is empty: name a file, or leave it out")
	}
	return nil, nil
}

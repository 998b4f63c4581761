package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/urfave/cli/v3"
	"golang.org/x/term"
)

func backupCommand() *cli.Command {
	return &cli.Command{
		Name:  "backup",
		Usage: "copy a running cluster into one file",
		Flags: append(clientFlags(), jsonFlag(),
			&cli.StringFlag{Name: "out", Sources: env("out"), Usage: "write to `FILE`, or with - to standard output"}),
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			switch path := cmd.String("out"); {
			case path == "":
				return errors.New("hailring backup needs --out FILE")
			case path != "-":
				info, err := admin.BackupToFile(ctx, api, path)
				return printBackup(cmd, "wrote "+path, info, err)
			case term.IsTerminal(int(os.Stdout.Fd())):
				return errors.New("a backup is not text: send it down a pipe, or name a file with --out")
			}
			info, err := admin.Backup(ctx, api, cmd.Root().Writer)
			if err != nil {
				return err
			}
			return describeBackup(cmd.Root().ErrWriter, "wrote a backup", info)
		}),
	}
}

func restoreCommand() *cli.Command {
	return &cli.Command{
		Name:      "restore",
		Usage:     "load a backup into a newly founded cluster",
		ArgsUsage: "FILE",
		Flags:     append(clientFlags(), jsonFlag()),
		Action: withClient(1, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			info, err := admin.Restore(ctx, api, cmd.Args().First())
			return printBackup(cmd, "restored "+cmd.Args().First(), info, err)
		}),
	}
}

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name:      "verify",
		Usage:     "check that a backup is whole, with no cluster",
		ArgsUsage: "FILE",
		Flags:     []cli.Flag{jsonFlag()},
		Action: withArgs(1, func(_ context.Context, cmd *cli.Command) error {
			info, err := admin.VerifyBackup(cmd.Args().First())
			return printBackup(cmd, cmd.Args().First()+" is whole", info, err)
		}),
	}
}

func printBackup(cmd *cli.Command, outcome string, info client.BackupInfo, err error) error {
	return printResult(cmd, info, err, func(out io.Writer) error { return describeBackup(out, outcome, info) })
}

func describeBackup(out io.Writer, outcome string, info client.BackupInfo) error {
	_, err := fmt.Fprintf(out, "%s: cluster %s as of %s, %d partitions, %d records, %d bytes\n",
		outcome, info.ClusterID, info.TakenAt.Format(time.RFC3339), info.Partitions, info.Records, info.Bytes)
	return err
}

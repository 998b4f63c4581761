package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/renameio/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/ops/backup"
	"github.com/hailring/hailring/internal/tool/export"
)

// Backup writes a backup of the cluster to out, and checks it on the way.
func Backup(ctx context.Context, api *client.Client, out io.Writer) (client.BackupInfo, error) {
	stream, err := api.Backup(ctx)
	if err != nil {
		return client.BackupInfo{}, err
	}
	defer stream.Close()
	summary, err := backup.Verify(io.TeeReader(stream, out))
	return summary.BackupInfo, err
}

// BackupToFile replaces a file with a whole backup, or leaves it as it was.
func BackupToFile(ctx context.Context, api *client.Client, path string) (info client.BackupInfo, err error) {
	err = export.Replace(path, "- for standard output", func(file io.Writer) (err error) {
		info, err = Backup(ctx, api, file)
		return err
	}, renameio.WithPermissions(0o600))
	return info, err
}

// VerifyBackup checks a backup file, with no cluster.
func VerifyBackup(path string) (client.BackupInfo, error) {
	file, err := os.Open(path)
	if err != nil {
		return client.BackupInfo{}, err
	}
	defer file.Close()
	summary, err := backup.Verify(file)
	if err != nil {
		return client.BackupInfo{}, fmt.Errorf("%s: %w", path, err)
	}
	return summary.BackupInfo, nil
}

// Restore checks a backup file, and then loads it into a newly founded cluster.
func Restore(ctx context.Context, api *client.Client, path string) (client.BackupInfo, error) {
	if stat, err := os.Stat(path); path == "-" || err == nil && !stat.Mode().IsRegular() {
		return client.BackupInfo{}, fmt.Errorf("%s is not a regular file: a backup is read twice, so save it to one first", path)
	}
	info, err := VerifyBackup(path)
	if err != nil {
		return info, err
	}
	file, err := os.Open(path)
	if err != nil {
		return info, err
	}
	defer file.Close()
	info, err = api.Restore(ctx, file, info.Bytes)
	if _, answered := errors.AsType[*client.Problem](err); err != nil && !answered {
		err = fmt.Errorf("the restore got no answer, and is safe to run again at any node: %w", err)
	}
	return info, err
}

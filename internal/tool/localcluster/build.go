package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// Build compiles hailring into dir, for tests, and returns the binary's path.
// The working directory must be inside the module.
func Build(ctx context.Context, dir string) (string, error) { return build(ctx, "", dir) }

// releasedCommit is the last release, which knows only version 1 of a cluster.
const releasedCommit = "2ed19a2171678133400fb3d0a589cd01fa61e96b"

// ErrNoRelease means that the last release cannot be built here.
var ErrNoRelease = fmt.Errorf("it needs git, and a clone with the released commit %.7s", releasedCommit)

// BuildRelease is Build for the last release, from the repository that holds the working directory.
func BuildRelease(ctx context.Context, dir string) (string, error) {
	if exec.CommandContext(ctx, "git", "cat-file", "-e", releasedCommit).Run() != nil {
		return "", ErrNoRelease
	}
	// Go's build cache goes by path, so the source always has the same one.
	cache, err := os.UserCacheDir()
	source := filepath.Join(cache, "hailring", releasedCommit)
	if _, missing := os.Stat(source); err == nil && missing != nil {
		err = exportRelease(ctx, source)
	}
	if err != nil {
		return "", err
	}
	return build(ctx, source, filepath.Join(dir, "release"))
}

// exportRelease makes the directory appear whole, since another process may be doing the same.
func exportRelease(ctx context.Context, source string) error {
	draft := fmt.Sprintf("%s.%d", source, os.Getpid())
	defer os.RemoveAll(draft)
	const export = `mkdir -p "$1" && git -C "$(git rev-parse --show-toplevel)" archive "$2" | tar -x -C "$1"`
	if output, err := exec.CommandContext(ctx, "sh", "-c", export, "sh", draft, releasedCommit).CombinedOutput(); err != nil {
		return fmt.Errorf("reading commit %s: %w\n%s", releasedCommit, err, output)
	}
	if err := os.Rename(draft, source); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func build(ctx context.Context, source, dir string) (string, error) {
	binary := filepath.Join(dir, "hailring")
	compile := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", binary, "github.com/hailring/hailring/cmd/node")
	compile.Dir, compile.Env = source, append(compile.Environ(), "CGO_ENABLED=0") // as it is released
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building hailring: %w\n%s", err, output)
	}
	return binary, nil
}

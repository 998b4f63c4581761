package chaos

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// directory is a copy of a data directory, at the root of a file system in memory.
type directory struct{ *vfs.MemFS }

func emptyDirectory() directory { return directory{vfs.NewMem()} }

func readDirectory(node Node) (directory, error) {
	fs, dir := node.Disk()
	copied := emptyDirectory()
	_, err := vfs.Clone(fs, copied, dir, "/")
	return copied, err
}

// writeDirectory replaces a stopped node's directory, durably.
func writeDirectory(node Node, files directory) error {
	fs, dir := node.Disk()
	if err := fs.RemoveAll(dir); err != nil {
		return err
	}
	if _, err := vfs.Clone(files, fs, "/", dir, vfs.CloneSync); err != nil {
		return err
	}
	parent, err := fs.OpenDir(fs.PathDir(dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// damage harms one of the database's files, and says how. Each kind of file is as
// likely as another, however many there are of it.
func (d directory) damage(rng *rand.Rand) (string, error) {
	files, err := d.List("/db")
	if err != nil {
		return "", err
	}
	slices.Sort(files)
	kinds := []string{".log", ".sst", "MANIFEST-", "marker.", "OPTIONS-"}
	for _, k := range rng.Perm(len(kinds)) {
		ofKind := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !strings.Contains(name, kinds[k]) })
		if len(ofKind) > 0 {
			name := ofKind[max(rng.IntN(len(ofKind)), rng.IntN(len(ofKind)))] // the newer ones matter more
			how, err := d.damageFile("/db/"+name, rng)
			return name + " " + how, err
		}
	}
	return "", errors.New("the database has no files")
}

func (d directory) damageFile(path string, rng *rand.Rand) (string, error) {
	file, err := d.Open(path)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	harm, share := rng.IntN(4), rng.Float64()
	at, size := int(share*float64(len(data))), len(data)
	var how string
	switch {
	case harm == 0 || size == 0:
		return "deleted", d.Remove(path)
	case harm == 1:
		how, data = "cut off", data[:at]
	case harm == 2:
		const sector = 512
		how = "with a sector zeroed"
		clear(data[at-at%sector : min(at-at%sector+sector, size)])
	default:
		how = "with a bit flipped"
		data[at] ^= 1 << rng.IntN(8)
	}
	if file, err = d.Create(path, vfs.WriteCategoryUnspecified); err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return fmt.Sprintf("%s at byte %d of %d", how, at, size), errors.Join(err, file.Close())
}

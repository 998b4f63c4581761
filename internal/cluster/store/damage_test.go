package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/hailring/hailring/internal/test/testkit"
)

const dir = "/data"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// history writes to a store, and remembers what was acknowledged.
type history struct {
	random *rand.Rand
	mu     sync.Mutex
	acked  map[string]string
}

func newHistory(seed uint64) *history {
	return &history{random: rand.New(rand.NewPCG(seed, 1)), acked: map[string]string{}}
}

// write mixes records with flushes, which recycle WALs, and with snapshots' tables.
func (h *history) write(t *testing.T, s *Store, records int) {
	for range records {
		key, value := fmt.Sprintf("k%016x", h.random.Uint64()), strings.Repeat(fmt.Sprint(h.random.Uint64()), 1+h.random.IntN(100))
		switch h.random.IntN(16) {
		case 0:
			name := path.Join(s.Scratch, key+".sst")
			file := testkit.Must(s.Options.FS.Create(name, vfs.WriteCategoryUnspecified))(t)
			table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.Options.MakeWriterOptions(0, s.DB.TableFormat()))
			check(t, errors.Join(table.Set([]byte(key), []byte(value)), table.Close()))
			testkit.Must(s.DB.IngestAndExcise(context.Background(), []string{name}, nil, nil, pebble.KeyRange{Start: []byte(key), End: []byte(key + "z")}))(t)
		case 1:
			check(t, s.DB.Flush())
			fallthrough
		default:
			check(t, s.DB.Set([]byte(key), []byte(value), pebble.Sync))
		}
		h.mu.Lock()
		h.acked[key] = value
		h.mu.Unlock()
	}
}

func lost(t *testing.T, s *Store, acked map[string]string) (count int) {
	for key, value := range acked {
		if string(testkit.Must(Get(s.DB, []byte(key)))(t)) != value {
			count++
		}
	}
	return count
}

// image is a directory's files by path. A directory's path ends in a slash.
type image map[string][]byte

func imageOf(t *testing.T, disk vfs.FS, root string) image {
	files := image{root + "/": nil}
	for _, name := range testkit.Must(disk.List(root))(t) {
		if name = path.Join(root, name); testkit.Must(disk.Stat(name))(t).IsDir() {
			maps.Copy(files, imageOf(t, disk, name))
		} else if path.Base(name) != "LOCK" {
			file := testkit.Must(disk.Open(name))(t)
			files[name] = testkit.Must(io.ReadAll(file))(t)
			check(t, file.Close())
		}
	}
	return files
}

func (files image) disk(t *testing.T) vfs.FS {
	disk := vfs.NewMem()
	for name, data := range files {
		if check(t, disk.MkdirAll(path.Dir(name), 0o700)); !strings.HasSuffix(name, "/") {
			file := testkit.Must(disk.Create(name, vfs.WriteCategoryUnspecified))(t)
			testkit.Must(file.Write(bytes.Clone(data)))(t)
			check(t, file.Close())
		}
	}
	return disk
}

var harms = map[string]func(files image, name string, random *rand.Rand){
	"deleted": func(files image, name string, _ *rand.Rand) {
		maps.DeleteFunc(files, func(other string, _ []byte) bool { return strings.HasPrefix(other, name) })
	},
	"halved": func(files image, name string, _ *rand.Rand) { files[name] = files[name][:len(files[name])/2] },
	"cut": func(files image, name string, random *rand.Rand) {
		files[name] = files[name][:len(files[name])-random.IntN(min(len(files[name]), 100)+1)]
	},
	"flipped": func(files image, name string, random *rand.Rand) {
		if data := bytes.Clone(files[name]); len(data) > 0 {
			data[random.IntN(len(data))] ^= 1 << random.IntN(8)
			files[name] = data
		}
	},
	"zeroed": func(files image, name string, random *rand.Rand) {
		files[name] = bytes.Clone(files[name])
		rest := files[name][random.IntN(len(files[name])+1):]
		clear(rest[:min(len(rest), 512)])
	},
}

func TestAnyDamageLosesNothingOrIsRefusedUntouched(t *testing.T) {
	for seed := range uint64(4) {
		h, disk := newHistory(seed), vfs.NewCrashableMem()
		s := testkit.Must(Open(Config{Dir: dir, FS: disk}))(t)
		h.write(t, s, 20)
		check(t, s.Close())
		s = testkit.Must(Open(Config{Dir: dir, FS: disk}))(t)
		h.write(t, s, 40)
		killed := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(seed, 2))})
		check(t, s.Close())
		sound := imageOf(t, []vfs.FS{disk, killed}[seed%2], dir)

		for _, name := range slices.Sorted(maps.Keys(sound))[1:] {
			for _, harm := range slices.Sorted(maps.Keys(harms)) {
				if len(sound[name]) == 0 && harm != "deleted" {
					continue
				}
				files := maps.Clone(sound)
				harms[harm](files, name, h.random)
				disk, what := files.disk(t), fmt.Sprintf("seed %d, %s %s", seed, name, harm)
				s, err := Open(Config{Dir: dir, FS: disk})
				if err == nil {
					// A WAL that is not being written holds only synced bytes.
					if isWAL(name) && seed%2 == 0 && (harm == "halved" || harm == "deleted") {
						t.Errorf("%s: it was not refused", what)
					}
					if count := lost(t, s, h.acked); count > 0 {
						t.Errorf("%s: %d records are lost", what, count)
					}
					check(t, s.Close())
					continue
				}
				named, _, _ := strings.Cut(path.Base(name), ".0") // a missing marker's number is unknown
				if !strings.Contains(err.Error(), strings.TrimSuffix(named, ".sst")) || strings.Contains(err.Error(), "\n") {
					t.Errorf("%s: %v", what, err)
				}
				if !maps.EqualFunc(imageOf(t, disk, dir), files, bytes.Equal) {
					t.Errorf("%s: the refusal changed the directory", what)
				}
			}
		}
	}
}

func TestAPowerCutAtAnyMomentStarts(t *testing.T) {
	type cut struct {
		disk  vfs.FS
		acked map[string]string
		op    errorfs.Op
	}
	h, disk, random := newHistory(1), vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 2))
	var cuts []cut
	cutting := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && random.IntN(4) == 0 {
			cuts = append(cuts, cut{disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}), maps.Clone(h.acked), op})
		}
		return nil
	}))
	for range 2 {
		s := testkit.Must(Open(Config{Dir: dir, FS: cutting}))(t)
		h.write(t, s, 30)
		check(t, s.Close())
	}
	for _, c := range cuts {
		s, err := Open(Config{Dir: dir, FS: c.disk})
		if err != nil {
			t.Fatalf("cut before %+v: %v", c.op, err)
		}
		if count := lost(t, s, c.acked); count > 0 {
			t.Errorf("cut before %+v: %d records are lost", c.op, count)
		}
		check(t, s.Close())
	}
}

// An upgrade can be undone until the cluster's version rises, and then made again.
func TestABuildThatKeepsNoNotesMayRunInBetween(t *testing.T) {
	h, disk := newHistory(1), vfs.NewMem()
	for range 2 {
		s := testkit.Must(Open(Config{Dir: dir, FS: disk}))(t)
		h.write(t, s, 30)
		check(t, s.Close())
		older := testkit.Must(pebble.Open(path.Join(dir, dbDir), pebbleOptions(disk, s.watch, pebble.EventListener{})))(t)
		check(t, older.Close())
	}
	s := testkit.Must(Open(Config{Dir: dir, FS: disk}))(t)
	defer s.Close()
	if count := lost(t, s, h.acked); count > 0 {
		t.Errorf("%d records are lost", count)
	}
}

func TestDamageFoundWhileRunningIsOneLine(t *testing.T) {
	for harm, do := range map[string]func(name string) error{
		"cut": func(name string) error { return os.Truncate(name, 100) },
		"flipped": func(name string) error {
			data, err := os.ReadFile(name)
			data[20]++
			return errors.Join(err, os.WriteFile(name, data, 0o600))
		},
	} {
		stopped := make(chan error, 16)
		config := Config{Dir: t.TempDir(), Fatal: func(err error) { stopped <- err; runtime.Goexit() }}
		s := testkit.Must(Open(config))(t)
		for i := range 200 {
			check(t, s.DB.Set(fmt.Appendf(nil, "k%03d", i), fmt.Appendf(nil, "%0999d", i), pebble.NoSync))
		}
		check(t, s.DB.Flush())
		testkit.Must(Get(s.DB, []byte("k199")))(t) // opens the table
		table := testkit.Must(filepath.Glob(config.Dir + "/db/*.sst"))(t)[0]
		check(t, do(table))
		go func() {
			_, err := Get(s.DB, []byte("k000"))
			stopped <- fmt.Errorf("the read returned: %w", err)
		}()
		if text := (<-stopped).Error(); !strings.HasPrefix(text, table+" is damaged") || !strings.HasSuffix(text, replaceRemedy) || strings.Contains(text, "\n") {
			t.Errorf("%s: %s", harm, text)
		}
		if suspect := readSynced(vfs.Default, config.Dir).Suspect; suspect != filepath.Base(table) {
			t.Errorf("%s: the next start suspects %q", harm, suspect)
		}
	}
}

package simtest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/client"
)

// Leftovers is that of [chaos.Simulation].
func (s *Simulation) Leftovers(view client.Cluster) error {
	for _, n := range view.Nodes {
		for _, m := range s.machines {
			if !m.Running() || m.address(httpPort).String() != n.HTTP {
				continue
			}
			files := vfs.NewMem()
			if _, err := vfs.Clone(m.files, files, dataDir, dataDir); err != nil {
				return err
			}
			if err := leftovers(files, func(p int) bool { return slices.Contains(view.Partitions[p].Replicas, n.ID) }); err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
		}
	}
	return nil
}

func leftovers(files vfs.FS, holds func(partition int) bool) (err error) {
	if unfinished, _ := files.List(dataDir + "/scratch"); len(unfinished) > 0 {
		return fmt.Errorf("it keeps the unfinished snapshots %v", unfinished)
	}
	db, err := pebble.Open(dataDir+"/db", &pebble.Options{FS: files, ReadOnly: true, Logger: quiet{pebble.DefaultLogger}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	// Package replica starts a partition's keys with "p" and its number, in two bytes.
	keys, err := db.NewIter(&pebble.IterOptions{LowerBound: []byte("p"), UpperBound: []byte("q")})
	if err != nil {
		return err
	}
	defer keys.Close()
	for found := keys.First(); found; {
		partition := binary.BigEndian.Uint16(keys.Key()[1:])
		if !holds(int(partition)) {
			return fmt.Errorf("it keeps keys of partition %d, which has left it", partition)
		}
		found = keys.SeekGE(binary.BigEndian.AppendUint16([]byte("p"), partition+1))
	}
	return nil
}

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}

package store_test

import (
	"bytes"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/test/remains"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestPurgeLeavesNothingObsoleteInAnyFile(t *testing.T) {
	const secret, kept = "rita-lives-at-number-9", "sam-lives-at-number-4"
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	set := func(db *pebble.DB, key, value string) { check(db.Set([]byte(key), []byte(value), pebble.Sync)) }
	compact := func(db *pebble.DB) { check(db.Compact(t.Context(), []byte("a"), []byte("z"), false)) }
	for name, bury := range map[string]func(db *pebble.DB){
		"a tombstone's key": func(db *pebble.DB) {
			set(db, "k"+secret, "")
			check(db.Delete([]byte("k"+secret), pebble.Sync))
		},
		"the tail of a reused WAL": func(db *pebble.DB) {
			set(db, "k", string(bytes.Repeat([]byte{1}, 100_000))+secret)
			for range 3 {
				check(db.Flush())
				set(db, "k", "")
			}
		},
		"a version that a snapshot kept at the bottom": func(db *pebble.DB) {
			set(db, "k", secret)
			view := db.NewSnapshot()
			set(db, "k", "")
			compact(db)
			check(view.Close())
		},
		"a deleted range": func(db *pebble.DB) {
			set(db, "k", secret)
			compact(db)
			check(db.DeleteRange([]byte("j"), []byte("l"), pebble.Sync))
		},
	} {
		dir := t.TempDir()
		s := testkit.Must(store.Open(store.Config{Dir: dir}))(t)
		set(s.DB, "a", kept)
		set(s.DB, "y", "")
		bury(s.DB)
		testkit.Await(t, name+" to be found", func() bool {
			found, _ := remains.Find(dir, secret)
			return found[secret] != ""
		})
		check(s.Purge(t.Context()))
		check(s.Close())
		if found := testkit.Must(remains.Find(dir, secret, kept))(t); found[secret] != "" || found[kept] == "" {
			t.Errorf("%s: the files hold %q", name, found)
		}
		check(testkit.Must(store.Open(store.Config{Dir: dir}))(t).Close())
	}
}

package wire

import (
	"errors"
	"testing"
)

type older struct {
	Name string `cbor:"1,keyasint"`
}

type newer struct {
	Name  string `cbor:"1,keyasint"`
	Seats int    `cbor:"2,keyasint"`
}

func TestAddedFieldsAreSkipped(t *testing.T) {
	got, err := Unmarshal[older](Marshal(newer{Name: "ana", Seats: 4}))
	if err != nil || got.Name != "ana" {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	data := Marshal(older{Name: "ana"})
	data[0]++
	if _, err := Unmarshal[older](data); !errors.Is(err, ErrVersion) {
		t.Fatalf("got %v, want ErrVersion", err)
	}
}

func TestTruncatedDataIsRefused(t *testing.T) {
	data := Marshal(newer{Name: "ana", Seats: 4})
	for size := range data {
		if got, err := Unmarshal[newer](data[:size]); err == nil {
			t.Errorf("%d of %d bytes decode as %+v", size, len(data), got)
		}
	}
}

// A command that one replica could write and none could read would stop the cluster.
func TestAnyStringComesBack(t *testing.T) {
	want := older{Name: "caf\xe9"}
	if got, err := Unmarshal[older](Marshal(want)); err != nil || got != want {
		t.Fatalf("got %+v, %v", got, err)
	}
}

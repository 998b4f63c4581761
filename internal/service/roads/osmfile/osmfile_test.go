package osmfile_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
	"github.com/hailring/hailring/internal/test/testkit"
)

// The files in testdata are this town's XML, rewritten by osmium cat.
var plan = town.Plan{Centre: geo.Point{Lat: -33.9, Lng: 18.4}, Blocks: 10, Seed: 3}

func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

func TestEveryFormatGivesTheSameGraph(t *testing.T) {
	want := plan.Graph()
	if want.Summary().Restrictions == 0 {
		t.Fatal("the town has no restriction to read")
	}
	text := string(plan.XML())
	lines := strings.Split(text, "\n")
	slices.Reverse(lines[2 : len(lines)-2])
	for name, data := range map[string][]byte{
		"XML":               plan.XML(),
		"gzip":              gzipped(plan.XML()),
		"bzip2":             fixture(t, "town.osm.bz2"),
		"PBF":               fixture(t, "town.osm.pbf"),
		"PBF, plain nodes":  fixture(t, "town-plain.osm.pbf"),
		"PBF, gzipped":      gzipped(fixture(t, "town.osm.pbf")),
		"saved on Windows":  []byte("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")),
		"Latin-1":           []byte(strings.Replace(text, "UTF-8", "ISO-8859-1", 1)),
		"ways before nodes": []byte(strings.Join(lines, "\n")),
		"a deleted way":     []byte(strings.Replace(text, "</osm>", "<way id='-1' action='delete'><nd ref='3'/><nd ref='60'/><tag k='highway' v='primary'/></way></osm>", 1)),
	} {
		if got, err := osmfile.Read(bytes.NewReader(data)); err != nil || !bytes.Equal(got.Encode(), want.Encode()) {
			t.Errorf("%s gives another graph, or the error %v", name, err)
		}
	}
}

func refusal(t *testing.T, data []byte) string {
	t.Helper()
	_, err := osmfile.Read(bytes.NewReader(data))
	f, ok := errors.AsType[*fault.Error](err)
	if !ok {
		t.Fatalf("%d bytes that start %.20q gave %v", len(data), data, err)
	}
	return f.Detail
}

// block frames a PBF block around a blob.
func block(kind string, blobField protowire.Number, data []byte) []byte {
	blob := protowire.AppendBytes(protowire.AppendTag(nil, blobField, protowire.BytesType), data)
	header := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), kind)
	header = protowire.AppendVarint(protowire.AppendTag(header, 3, protowire.VarintType), uint64(len(blob)))
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(header))), header, blob)
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	var bomb bytes.Buffer
	w := zlib.NewWriter(&bomb)
	_, _ = w.Write(make([]byte, 33<<20))
	_ = w.Close()
	for _, c := range [][2]string{
		{"", "empty"},
		{" \n", "empty"},
		{string(gzipped(nil)), "empty"},
		{"lat,lng\n1,2\n", "not an OpenStreetMap extract"},
		{"PK\x03\x04", "not an OpenStreetMap extract"},
		{"<!DOCTYPE html><html><body>404</body></html>", "not an OpenStreetMap extract"},
		{"<osmChange></osmChange>", "not an OpenStreetMap extract"},
		{"<osm></osm>", "no road that a taxi may use among its 0 nodes"},
		{strings.NewReplacer("primary", "path", "secondary", "path", "residential", "path").Replace(string(plan.XML())), "no road"},
		{"<osm><node id='1' lat='91' lon='0'/></osm>", "node 1 is not on Earth"},
		{"<osm><node id='1' lat='4,5' lon='0'/></osm>", "node 1 is not on Earth"},
		{"<osm><way id='x'/></osm>", `the id "x"`},
		{"<osm><node id='1' lat='1' lon='1'></way></osm>", "damaged"},
		{"<osm><remark> runtime error: Query timed out </remark></osm>", "Query timed out"},
		{string(block("OSMHeader", 1, []byte("\x22\x15HistoricalInformation"))), "no history"},
		{string(block("OSMHeader", 7, []byte("zstd"))), "not compressed with zlib"},
		{string(block("OSMHeader", 3, bomb.Bytes())), "damaged"},
	} {
		if got := refusal(t, []byte(c[0])); !strings.Contains(got, c[1]) {
			t.Errorf("%.40q is refused with %q, which lacks %q", c[0], got, c[1])
		}
	}
}

func TestACutOffFileIsRefused(t *testing.T) {
	for _, whole := range [][]byte{bytes.TrimSpace(plan.XML()), gzipped(plan.XML()), fixture(t, "town.osm.bz2"), fixture(t, "town.osm.pbf")} {
		for _, length := range []int{3, 9, 30, 100, len(whole) / 3, len(whole) / 2, len(whole) - 7, len(whole) - 1} {
			if got := refusal(t, whole[:length]); !strings.Contains(got, "cut off") {
				t.Errorf("%d of %d bytes that start %.4q are refused with %q", length, len(whole), whole, got)
			}
		}
	}
}

func TestAnOversizedFileIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "planet.osm.pbf")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, osmfile.MaxBytes+1)); err != nil {
		t.Fatal(err)
	}
	_, err := osmfile.Open(path, nil)
	if f, ok := errors.AsType[*fault.Error](err); !ok || f.Kind != fault.TooLarge || !strings.Contains(err.Error(), "1024 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAFailedReadIsNotBlamedOnTheFile(t *testing.T) {
	lost := errors.New("connection lost")
	if _, err := osmfile.Read(io.MultiReader(bytes.NewReader(gzipped(plan.XML())[:900]), iotest.ErrReader(lost))); !errors.Is(err, lost) {
		t.Errorf("got %v", err)
	}
}

func readOrRefuse(t *testing.T, data []byte) {
	_, err := osmfile.Read(bytes.NewReader(data))
	if _, refused := errors.AsType[*fault.Error](err); err != nil && !refused {
		t.Errorf("got %v", err)
	}
}

// The plain file is not compressed, so damage reaches the decoder.
func TestDamagedBlocksAreReadOrRefused(t *testing.T) {
	whole, random := fixture(t, "town-plain.osm.pbf"), rand.New(rand.NewPCG(1, 1))
	for range 40 {
		damaged := slices.Clone(whole)
		for range 3 {
			damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		}
		readOrRefuse(t, damaged)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fixture(f, "town-plain.osm.pbf"))
	f.Add(town.Plan{Blocks: 2}.XML())
	f.Fuzz(readOrRefuse)
}

func TestRealExtractsAreRead(t *testing.T) {
	for name, want := range map[string]road.Summary{
		"manhattan-midtown.osm.pbf": {Edges: 3000, Restrictions: 150},
		"false-u-turns.osm.gz":      {Edges: 100},
	} {
		var bar bytes.Buffer
		got := testkit.Must(osmfile.Open(testkit.RealData(t, "roads/"+name), &bar))(t).Summary()
		if got.Edges < want.Edges || got.Restrictions < want.Restrictions || !strings.Contains(bar.String(), "Reading the map") {
			t.Errorf("%s has %+v, and showed %q", name, got, &bar)
		}
	}
}

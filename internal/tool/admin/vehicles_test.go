package admin

import (
	"reflect"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
)

func TestVehiclesAreReadAsPeopleSaveThem(t *testing.T) {
	want := []client.ImportedVehicle{
		{ID: "007", VehicleUpdate: client.VehicleUpdate{Seats: 6, Tags: []string{"pets", "lift"}, Plate: "AB 12", Colour: "grün"}},
		{ID: "cab", VehicleUpdate: client.VehicleUpdate{Seats: 4}},
	}
	for name, text := range map[string]string{
		"plain":          "id,seats,tags,plate,colour\n007,6,\"pets,lift\",AB 12,grün\ncab,4,,,\n",
		"a German Excel": "\ufeffsep=;\r\nOur fleet;;;;\r\n\r\nVehicle ID;Seats;Tags;Licence plate;Color\r\n007;6,0;pets, lift;AB 12;grün\r\n;;;;\r\ncab;4,0\r\n",
		"a total":        "id,seats,tags,plate,colour\n007,6E+00,pets;lift,AB\u00a012,grün\ncab,4,,,\nTotal,10,,,\n",
		"tabs":           "Colour\tCall sign\tNotes\tReg. No\tSeats (max)\tfeatures\rgrün\t 007 \tnew\tAB 12\t6\tpets|lift\r\tcab\t\t\t4\t",
	} {
		if file, err := ReadVehicles(strings.NewReader(text)); err != nil || !reflect.DeepEqual(file.Vehicles, want) {
			t.Errorf("%s: got %+v, %v", name, file, err)
		}
	}
}

func TestABadFileOfVehiclesIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"id,seats\ncab,four\nvan,6\n":          `line 2: seats must be a whole number, not "four"`,
		"Fleet\nid,seats\n\na,4\nb,0\nc,4.5\n": "line 5: seats must be from 1 to 100, not 0\nline 6: seats must be a whole",
		"id,seats\na,4\nb,4\na,5\n":            `line 4: the id "a" is on line 2 too`,
		"id,seats\na,NaN\n":                    "line 2: seats must be a whole",
		"id,seats\n,4\n":                       "line 2: the id is empty",
		"id,seats,tags\na,4,pets,lift\n":       "line 2 has more cells",
		"id,seats,make\na,4,Citro\xebn\n":      "line 2: the text is not UTF-8",
		"id,seats,make\ra,4,Citro\x91n\r":      "line 2: the text is not UTF-8",
		"id,seats,make\na,4,x\nb,4":            "line 3 ends the file before its last cell",
		"id,seats,make\na,4,x\nb,4,y,\n":       "line 3 has more cells",
		"id,seats,plate\na,4,1.2E+34\n":        "line 2: a spreadsheet has made a number",
		"id,seats,make\na,4,\"x\nb,4,y\n":      "line 2: a quote is opened",
		"plate,seats\nAB,4\n":                  "no column is named id",
		"id,seats,color,colour\na,4,x,y\n":     `"color" and "colour" both give`,
		"id,seats\n":                           "no rows",

		"id,seats\n" + strings.Repeat("a,0\n", 25):                 "and 5 more bad rows",
		"id,seats\n" + strings.Repeat("a,4\n", client.MaxImport+1): "line 10002: the file may have at most",
	} {
		if _, err := ReadVehicles(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %q", text, err, want)
		}
	}
}

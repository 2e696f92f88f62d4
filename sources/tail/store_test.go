package tail

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/millrace/millrace/sources/internal/lines"
)

func TestAPositionIsReadAndWrittenAsInVersion1(t *testing.T) {
	const stored = `"offset":9,"in_line":true,"shift":1,"ended":true,"join":"j","byte_order_mark":"UTF-16LE"}`
	var saved record
	must(t, json.Unmarshal([]byte(`{"stream":"s","path":"/app.log","location":"/app.log",`+stored), &saved))
	r := newRig(t, "app.log").start()

	want := lines.Position{Offset: 9, InLine: true, Shift: 1, Ended: true, Join: "j", Mark: "UTF-16LE"}
	if got := r.restore(saved, nil).committed; got != want {
		t.Errorf("read %+v, want %+v", got, want)
	}
	written, err := json.Marshal(r.records()[1])
	if must(t, err); !strings.HasSuffix(string(written), stored) {
		t.Errorf("wrote %s, want it to end in %s", written, stored)
	}
}

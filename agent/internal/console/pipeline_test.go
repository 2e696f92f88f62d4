package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/internal/live"
	"github.com/millrace/millrace/internal/optional"
	"github.com/millrace/millrace/pipelines/event"
)

func pipelineRig(t *testing.T) *rig {
	r, busy := newRig(t), live.Flow{Events: 5000, EventsPerSecond: 1234.4, BytesPerSecond: 2048}
	r.snapshot.Blocks = []live.Block{
		{Kind: "source", Type: "syslog", Name: "net", State: live.Waiting, Channels: []string{"b"}},
		{Kind: "source", Type: "tail", Name: "app", State: live.Well, Channels: []string{"a"}, Flow: busy, LagBytes: 3 << 20, Counters: map[string]int64{"lost_bytes": 7000}},
		{Kind: "channel", Type: "wal", Name: "a", State: live.Well, Flow: busy, Fill: &live.Fill{Bytes: 1 << 20, MaxBytes: 4 << 20, SecondsUntilFull: new(90.0)}},
		{Kind: "channel", Type: "memory", Name: "b", State: live.Full, Fill: &live.Fill{Bytes: 1 << 20, MaxBytes: 1 << 20}},
		{Kind: "sink", Type: "kafka", Name: "out", State: live.Failing, Channels: []string{"b"}, Troubles: []live.Trouble{{Activity: "sending", Error: markup, Since: now.Add(-75 * time.Second)}}},
		{Kind: "dead_letter", State: live.Well, Fill: &live.Fill{MaxBytes: 1 << 20}},
	}
	return r
}

func TestThePipelineShowsRatesBacklogAndTheWorstTroublesFirst(t *testing.T) {
	r := pipelineRig(t)
	r.snapshot.LastReload = &live.Reload{Time: now.Add(-time.Second), Error: "a.hcl:3: " + markup}
	page := r.get("/")
	equal(t, page.texts(".alert"), []string{
		"source.app has lost data since the agent's start lost_bytes: 7,000",
		"sink.out has been failing for 1 min 15 s while sending " + markup,
		"The last reload was refused 1 s ago, and the old pipeline runs on a.hcl:3: " + markup,
		"channel.b is full, so what feeds it waits",
	})
	page.says("In 1,234 events/s 2.0 KiB/s", "Backlog in channels 2.0 MiB 3.0 MiB behind")
	page.all("@channel.a")[0].says("1.0 MiB of 4.0 MiB")
	equal(t, page.texts(".soon"), []string{"full in 1 min 30 s"})
	equal(t, page.all("@channel.a meter")[0].attribute("value"), "25")
	page.follow("source.app").says("Since the agent's start 5,000 events", "lost_bytes 7,000")
	equal(t, len(r.get("/topics").all("nav .bad")), 1)
}

func TestWiresJoinTheMiddlesOfCardsWithoutCrossing(t *testing.T) {
	g := drawGraph(pipelineRig(t).snapshot.Blocks)
	equal(t, []string{g.Sources[0].Name, g.Sources[1].Name}, []string{"app", "net"})
	equal(t, g.Inward, []wire{{"M0 25.00 C50 25.00 50 25.00 100 25.00", "flowing"}, {"M0 75.00 C50 75.00 50 75.00 100 75.00", "idle"}})
	equal(t, g.Outward, []wire{{"M0 75.00 C50 75.00 50 50.00 100 50.00", "failing"}})
}

func TestThousandsOfFilesArePagedAndFilteredWithLossesFirst(t *testing.T) {
	r := pipelineRig(t)
	var files []optional.FileProgress
	for i := range 3000 {
		files = append(files, optional.FileProgress{Path: fmt.Sprintf("App-%04d.log", i)})
	}
	files[2000].Written = 5 << 20
	r.files = map[string][]optional.FileProgress{"app": append(files,
		optional.FileProgress{Path: "z\xff" + markup, State: "gone", Written: 400, Read: 300, Acknowledged: 200, Lost: 100})}
	page := r.get("/")
	equal(t, page.texts("@files tbody tr")[:3], []string{
		`z\xff` + markup + " gone app 400 B 300 B 200 B 100 B", "App-2000.log app 5.0 MiB 0 B 0 B 0", "App-0000.log app 0 B 0 B 0 B 0",
	})
	page.says("1 to 50 of 3,001")
	equal(t, page.follow("Last").column("@files", 0), []string{"App-2999.log"})
	r.get("/?page=9223372036854775807").says("3,001 to 3,001 of 3,001")
	r.get("/block?id=source.app&filter=+app-01").follow("Next").says("51 to 100 of 100", "App-0150.log")
	r.get("/?filter=nothing").says("No file matches")
}

func TestAnAgentWithoutAPipelineOrABrokerSaysSo(t *testing.T) {
	r := newRig(t)
	r.get("/dead-letters").says("There are none")
	for _, address := range []string{"/brokers", "/topics", "/topic?name=a", "/messages?topic=a", "/groups", "/group?name=a"} {
		r.get(address).says("No bundled broker")
	}
	r.snapshot.Blocks, r.snapshot.Phase = []live.Block{{Kind: "broker", State: live.Well}}, live.Starting
	r.get("/").says("This agent is a broker alone")
	r.get("/topics").says("The broker is not open", "starting")
	r.get("/block?id=broker").says("Pipeline / broker")
}

func TestLinksLeadToTheConsolesRootFromAnyDepth(t *testing.T) {
	r := newRig(t)
	for address, status := range map[string]int{"/": 200, "/topics": 200, "/topics/": 404, "/a/b%2Fc/d": 404} {
		page := r.getWith(status, address)
		mounted, _ := page.address.Parse("/behind/proxy" + address)
		script, _ := mounted.Parse(page.all("script")[0].attribute("src"))
		equal(t, script.Path, "/behind/proxy/console.js")
	}
	for name, mediaType := range map[string]string{"console.js": "text/javascript", "console.css": "text/css", "icon.svg": "image/svg+xml"} {
		response := httptest.NewRecorder()
		r.console.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/"+name, nil))
		equal(t, response.Code == 200 && strings.HasPrefix(response.Header().Get("Content-Type"), mediaType), true)
	}
}

func TestDeadLettersShowTheirReasonsEventsAndCommand(t *testing.T) {
	r := pipelineRig(t)
	parent := r.snapshot.DataDir
	r.snapshot.DataDir = filepath.Join(parent, "it's here")
	store := deadletter.In(r.snapshot.DataDir)
	writer, err := store.NewWriter(1 << 20)
	equal(t, err, nil)
	events := event.New("")
	events.Append([]byte("\xd6\xd0\xce\xc4"), now, event.Range{}, event.Header{Name: "file", Value: markup})
	for range pageRows {
		events.Append([]byte(strings.Repeat("x", 3000)+"end"), now, event.Range{})
	}
	id, err := writer.Add(deadletter.Letter{Origin: deadletter.Origin{Kind: "sink", Name: "out"}, Reason: markup, Time: now, Events: events})
	equal(t, err, nil)
	equal(t, os.WriteFile(filepath.Join(r.snapshot.DataDir, "dead-letters", "held", "torn"), []byte("{"), 0o600), nil)

	list := r.get("/dead-letters")
	list.says("2 held, 0 queued", "held sink.out "+markup+` \xd6\xd0\xce\xc4 51 `, "checksum does not match")
	list.follow("torn").says("It can't be read")
	letter := list.follow(id)
	equal(t, letter.texts(".command"), []string{"agent dead-letter replay --data-dir '" + parent + `/it'\''s here' ` + id})
	letter.says("sink.out gave up 51 events", "Another charset may fit")
	r.get("/dead-letter?charset=gbk&id=" + id).says("中文 file " + markup)
	last := letter.follow("Next")
	last.says("51 to 51 of 51", "x… 955 B more")
	last.follow("51").says("xend")
	r.getWith(404, "/dead-letter?event=52&id="+id).says("has no event 52")
	r.getWith(404, "/dead-letter?id=../held/"+id).says("There is no dead letter")

	held, _ := store.Held()
	for _, file := range held {
		equal(t, file.Queue(), nil)
	}
	queued := r.get("/dead-letters")
	queued.says("0 held, 2 queued")
	queued.follow(id).says("It waits for the agent")
	equal(t, queued.texts(".command"), nil)
}

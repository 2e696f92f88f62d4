package console

import (
	"context"
	"fmt"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace/millrace/agent/internal/brokerview"
)

// clusterRig has three brokers, of which the last is down.
func clusterRig(t *testing.T) *rig {
	r, all := newRig(t), []int32{1, 2, 3}
	r.snapshot.Broker = "127.0.0.1:0" // which refuses every connection
	well := brokerview.Partition{Leader: 1, Replicas: all[:2], ISR: all[:2], Start: 10, End: 1010, Sizes: map[int32]int64{1: 100, 2: 90}}
	r.view = &brokerview.View{
		Time: now, Controller: 2, Problems: []string{markup},
		Brokers: []brokerview.Broker{
			{ID: 1, Address: "a:1", Up: true, Answered: true, Dirs: []brokerview.Dir{{Path: "/d", TotalBytes: 400, FreeBytes: 100}}},
			{ID: 2, Address: "b:1", Up: true, Answered: true}, {ID: 3, Address: "c:1"},
		},
		Topics: []brokerview.Topic{
			{Name: "__own", Internal: true, Partitions: []brokerview.Partition{well}},
			{Name: "fine", Partitions: []brokerview.Partition{well}},
			{Name: "short", Partitions: []brokerview.Partition{well, {Number: 1, Leader: 2, Replicas: all, ISR: all[:2], UnderReplicated: true, End: 5, Sizes: map[int32]int64{2: 7}}}},
			{Name: "stuck", Partitions: []brokerview.Partition{{Leader: -1, Replicas: all[2:], ISR: all[2:], Start: -1, End: -1}}},
		},
		Groups: []brokerview.Group{
			{Name: markup + "/../?#%\xff", State: "Stable", Members: []brokerview.Member{{ID: "m", ClientID: markup, Host: "/10.0.0.1"}}, Offsets: []brokerview.Offset{
				{Topic: "short", Committed: 1000, End: 1010, Lag: 10, Owner: "m"}, {Topic: "short", Partition: 1, Committed: -1, End: 5, Lag: -1, Owner: "m"},
			}},
			{Name: "idle", State: "Empty", Offsets: []brokerview.Offset{{Topic: "fine", Committed: 10, End: 1010, Lag: 1000}}},
		},
	}
	return r
}

func TestBrokersShowTheControllerAndTheirLoad(t *testing.T) {
	r := clusterRig(t)
	page := r.get("/brokers")
	equal(t, page.texts("tbody tr"), []string{
		"1 up a:1 3 4 0 300 B /d 100 B free of 400 B", "2 controller up b:1 1 4 0 277 B –", "3 down c:1 0 2 1 – –",
	})
	page.says("Brokers up 2 of 3", "Under-replicated 1", "Offline 1", markup)
	equal(t, r.get("/").texts(".alert"), []string{
		"1 broker down", "1 partition offline, with no leader to read from or write to", "1 partition under-replicated",
	})
	r.view = &brokerview.View{Problems: []string{"it was refused"}}
	r.get("/brokers").says("The broker does not answer", "it was refused")
	equal(t, r.get("/").texts(".alert"), []string{"The broker does not answer it was refused"})
}

func TestASlowViewNeitherHoldsUpThePipelineNorHidesItsTroubles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := clusterRig(t)
		r.view.Brokers[1].Answered = false
		r.console.view = func(context.Context) *brokerview.View { time.Sleep(3 * time.Second); return r.view }
		equal(t, r.get("/").texts(".alert"), nil)
		time.Sleep(5 * time.Second)
		began := time.Now()
		page := r.get("/")
		equal(t, time.Since(began), glanceTimeout)
		page.says("1 broker down", "1 broker not answering")
		equal(t, len(page.all("nav .bad")), 1)
		time.Sleep(5 * time.Second)
	})
}

func TestTroubledTopicsAndPartitionsComeFirst(t *testing.T) {
	r := clusterRig(t)
	page := r.get("/topics")
	equal(t, page.texts("tbody tr"), []string{
		"stuck offline 1 1 – – – Browse", "short under-replicated 2 3 12 1,005 107 B Browse",
		"fine in sync 1 2 1 1,000 100 B Browse", "__own internal in sync 1 2 1 1,000 100 B Browse",
	})
	equal(t, page.follow("Size").column("@topics", 6), []string{"107 B", "100 B", "100 B", "–"})
	topic := page.follow("short")
	equal(t, topic.column("@partitions", 0), []string{"1", "0"})
	equal(t, topic.texts("s"), []string{"3"})
	equal(t, topic.column("@groups", 1), []string{"10"})
	topic.says("They can't be read just now")
	r.getWith(503, "/messages?topic=short").says("can't be read just now", "127.0.0.1:0")

	for i := range 5000 {
		r.view.Topics = append(r.view.Topics, brokerview.Topic{Name: fmt.Sprintf("t%04d", i), Partitions: r.view.Topics[0].Partitions})
	}
	equal(t, len(r.get("/topics").all("tbody tr")), pageRows)
	r.get("/topics?filter=T49").follow("Last").says("51 to 100 of 100", "t4999")
}

func TestAGroupOfAnyNameShowsItsMembersAndLag(t *testing.T) {
	r := clusterRig(t)
	list := r.get("/groups")
	equal(t, list.follow("Lag").column("@groups", 1), []string{"1,000", "10"})
	group := list.follow(markup + `/../?#%\xff`)
	equal(t, group.texts("@partitions tbody tr"), []string{"short 0 10 1,000 1,010 " + markup, "short 1 – – 5 " + markup})
	equal(t, group.texts("@members tbody tr"), []string{markup + " /10.0.0.1 m 2 10"})
	group.follow("Last day").says("Lag over time")
}

func TestBadParametersGetAMessageThatNamesThem(t *testing.T) {
	r := clusterRig(t)
	for address, message := range map[string]string{
		"/?page=0": `"page" must be a whole number from 1 up`,
		"/topics?page=" + url.QueryEscape(markup):  `"page" must be a whole number`,
		"/topics?sort=age":                         `"sort" must be one of state, size, and not "age"`,
		"/topics?filter=%zz":                       "The address is malformed",
		"/topic":                                   `lacks the parameter "name"`,
		"/group?name=idle&range=week":              `"range" must be one of hour, day`,
		"/messages?topic=fine&offset=-1":           `"offset" must be a whole number from 0 up`,
		"/messages?topic=fine&offset=1,5":          `"offset" must be a whole number`,
		"/messages?topic=fine&before=1e30":         `"before" must be a whole number`,
		"/messages?topic=fine&time=01/02/2026":     `"time" must be a time such as`,
		"/messages?topic=fine&offset=1&time=15m":   "Give only one of",
		"/messages?topic=fine&charset=klingon":     `"charset" must be one of UTF-8, GBK`,
		"/messages?topic=fine&partition=first":     `"partition" must be a whole number`,
		"/message?topic=fine":                      `lacks the parameter "offset"`,
		"/dead-letter?id=0123456789abcdef&event=0": `"event" must be a whole number from 1 up`,
	} {
		r.getWith(400, address).says(message)
	}
	for address, message := range map[string]string{
		"/topic?name=" + url.QueryEscape(markup):    "There is no topic",
		"/group?name=":                              `There is no group ""`,
		"/block?id=sink.x":                          `no block "sink.x"`,
		"/messages?topic=fine&partition=4294967296": "has no partition 4294967296",
	} {
		r.getWith(404, address).says(message)
	}
}

func lagging(at time.Time, lag int64, names ...string) *brokerview.View {
	view := &brokerview.View{Time: at, Brokers: []brokerview.Broker{{}}}
	for _, name := range names {
		view.Groups = append(view.Groups, brokerview.Group{Name: name, Offsets: []brokerview.Offset{{Lag: lag}}})
	}
	return view
}

func TestLagIsSampledUnwatchedAndADaysPeaksAreKeptInBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		c := start(nil, func(context.Context) *brokerview.View {
			if time.Since(began) == 40*time.Hour+50*time.Second {
				return lagging(time.Now(), 9000, "g")
			}
			return lagging(time.Now(), 5, "g")
		}, nil)
		time.Sleep(48*time.Hour + time.Second)
		c.Close()
		kept := c.lags.groups["g"]
		equal(t, []int{len(kept.recent), len(kept.long)}, []int{keptPoints, keptPoints})
		g := lagging(time.Now(), 7, "g").Groups[0]
		equal(t, c.lagChart(g, time.Now(), recentSpan).Peak, "7")
		equal(t, c.lagChart(g, time.Now(), longSpan).Peak, "9,000")
	})
}

func TestHistoryOutlastsAnOutageButNotItsGroup(t *testing.T) {
	r := newRig(t)
	r.console.lags.record(lagging(now, 40, "g"))
	r.console.lags.record(lagging(now.Add(20*time.Second), 80, "g"))
	r.console.lags.record(&brokerview.View{Time: now.Add(40 * time.Second), Problems: []string{"no answer"}})
	r.view = lagging(now.Add(80*time.Second), 20, "g")
	page := r.get("/group?name=g")
	equal(t, page.all(".line")[0].attribute("d"), "M0.0 50.0L25.0 0.0h0M100.0 75.0h0")
	equal(t, page.texts(".levels span"), []string{"80", "40", "0"})
	equal(t, page.texts(".times span"), []string{"12:00:00", "12:00:20", "12:00:40", "12:01:00", "12:01:20"})

	r.console.lags.record(lagging(now.Add(10*time.Second), 1, "g")) // the clock is set back
	equal(t, r.console.lags.groups["g"].recent, track{sampleOf(now, 40), sampleOf(now.Add(10*time.Second), 1)})
	r.console.lags.record(lagging(now.Add(time.Hour), 0))
	equal(t, len(r.console.lags.groups), 0)
}

func TestGroupsWithMembersAreSampledBeforeIdleOnes(t *testing.T) {
	r := newRig(t)
	var names []string
	for i := range maxSampledGroups + 1 {
		names = append(names, fmt.Sprintf("g%04d", i))
	}
	r.view = lagging(now, 1, names...)
	r.view.Groups[maxSampledGroups].Members = []brokerview.Member{{ID: "m"}}
	r.console.lags.record(r.view)
	equal(t, len(r.console.lags.groups), maxSampledGroups)
	equal(t, len(r.get("/group?name=g1000").all(".chart")), 1)
	r.get("/group?name=g0999").says("This one is not among them")
}

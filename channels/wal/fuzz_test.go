package wal_test

import (
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/channels/wal"
	"github.com/millrace/millrace/internal/componenttest"
	"github.com/millrace/millrace/internal/deadletter"
	"github.com/millrace/millrace/internal/mangle"
	"github.com/millrace/millrace/internal/walstate"
	"github.com/millrace/millrace/pipelines/component"
)

// FuzzChannelRecovery damages a channel's segment log, cursor, id and ledger, and a dead letter. The channel
// must refuse to open, or give only what was put, in order, and all of that unless the log itself was hit.
func FuzzChannelRecovery(f *testing.F) {
	settings := componenttest.Channel(f, wal.Type(), "")
	open := func(dir string) (component.Channel, error) {
		log := slog.New(slog.DiscardHandler)
		return settings.Open(component.Env{Name: "test", StateDir: filepath.Join(dir, "channel"), ExactlyOnce: true, Log: log, Status: component.NewStatus(log)})
	}
	files, put := fuzzedChannel(f, open), []string{"a0", "a1", "a2", "a3"}
	files.Seed(f)
	f.Fuzz(func(t *testing.T, script []byte, reseal bool) {
		mangle.Watch(t)
		dir, edited := mangle.TempDir(t), files.Edit(script, reseal)
		edited.Write(t, dir)
		letters, _ := deadletter.In(dir).Held() // the folder may be gone
		for _, file := range letters {
			if letter, err := file.Read(); err == nil && !reseal && (letter.Reason != "refused" || string(letter.Events.Body(0)) != "dead0") {
				t.Fatalf("the dead letter has become %+v", letter)
			}
		}
		_, _ = walstate.Inspect(filepath.Join(dir, "channel"), nil) // as the commands do; it need only return
		c, err := open(dir)
		if err != nil && len(script) == 0 {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		defer c.Close()
		got, err := takeAll(t, c)
		if reseal {
			return
		}
		must(t, err)
		logIntact := !slices.ContainsFunc(files, func(f mangle.File) bool { return strings.Contains(f.Path, "log/0") && !files.Intact(edited, f.Path) })
		kept := slices.DeleteFunc(slices.Clone(put), func(body string) bool { return !slices.Contains(got, body) })
		if !slices.Equal(got, kept) || logIntact && !slices.Equal(got, put) {
			t.Fatalf("the channel gives %q", got)
		}
	})
}

// takeAll returns the bodies before one that it puts to mark their end.
func takeAll(t *testing.T, c component.Channel) (bodies []string, err error) {
	end := events("", "", 0) // without a stream, so that no ledger drops it
	if err := c.Put(t.Context(), end, func() {}); err != nil {
		return nil, err
	}
	for {
		d, err := c.Take(t.Context())
		if err != nil {
			return bodies, err
		}
		b := d.Batch()
		if b.Len() == 1 && string(b.Body(0)) == "0" {
			return bodies, nil
		}
		for i := range b.Len() {
			bodies = append(bodies, string(b.Body(i)))
		}
		d.Ack()
	}
}

func fuzzedChannel(f *testing.F, open func(dir string) (component.Channel, error)) mangle.Files {
	check := func(err error) {
		if f.Helper(); err != nil {
			f.Fatal(err)
		}
	}
	dir := mangle.TempDir(f)
	c, err := open(dir)
	check(err)
	for n := range 4 {
		safe := make(chan struct{})
		check(c.Put(f.Context(), events("a", "", n), func() { close(safe) }))
		<-safe
	}
	check(c.Close())
	letters, err := deadletter.In(dir).NewWriter(1 << 20)
	check(err)
	_, err = letters.Add(deadletter.Letter{Origin: deadletter.Origin{Kind: "sink", Name: "out"}, Reason: "refused", Time: time.Unix(0, 0), Events: events("dead", "", 0)})
	check(err)
	return mangle.Read(f, dir)
}

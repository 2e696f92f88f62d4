package stored

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/agent/internal/shown"
	"github.com/millrace/millrace/internal/bytesize"
	"github.com/millrace/millrace/internal/seglog"
	"github.com/millrace/millrace/internal/walstate"
	"github.com/millrace/millrace/pipelines/event"
)

// WALOptions are the flags of 'agent wal'.
type WALOptions struct {
	Channel string
	JSON    bool
	All     bool
}

// walReport is what one pass over a channel found.
type walReport struct {
	Channel            string   `json:"channel"`
	Dir                string   `json:"dir"`
	Bytes              int64    `json:"bytes"`
	Batches            int      `json:"batches"`
	UndeliveredBatches int      `json:"undelivered_batches"`
	UndeliveredEvents  int      `json:"undelivered_events"`
	Damage             []string `json:"damage"`
	// TornBytes are a write that is unfinished, or still going on. They are no damage.
	TornBytes int64 `json:"torn_bytes"`
}

// VerifyWAL reads all entries of the channels and prints a report on each. Damage is an error.
func VerifyWAL(ctx context.Context, out io.Writer, dataDir string, options WALOptions) error {
	return eachChannel(dataDir, options.Channel, func(name string) error {
		report, err := scan(ctx, dataDir, name, true, func(uint64, *event.Batch) error { return nil })
		if err != nil {
			return err
		}
		if err := report.print(out, options.JSON); err != nil || len(report.Damage) == 0 {
			return err
		}
		return fmt.Errorf("channel.%s is damaged; the agent skips the damage and delivers the rest", name)
	})
}

func (r walReport) print(out io.Writer, asJSON bool) error {
	if asJSON {
		return shown.PrintJSON(out, r)
	}
	verdict := "ok"
	if len(r.Damage) > 0 {
		verdict = "damaged"
	}
	lines := append([]string{fmt.Sprintf("channel.%s: %s; %d batches in %s; undelivered: %d events in %d batches",
		r.Channel, verdict, r.Batches, bytesize.Format(r.Bytes), r.UndeliveredEvents, r.UndeliveredBatches)}, r.Damage...)
	if r.TornBytes > 0 {
		lines = append(lines, fmt.Sprintf("it ends in an unfinished write of %d bytes, which was never acknowledged", r.TornBytes))
	}
	_, err := fmt.Fprintln(out, strings.Join(lines, "\n  "))
	return err
}

// DumpWAL prints the channels' events, one to a line. Damage is skipped, and is an error at the end.
func DumpWAL(ctx context.Context, out io.Writer, dataDir string, options WALOptions) error {
	buffered := bufio.NewWriter(out)
	err := eachChannel(dataDir, options.Channel, func(name string) error {
		report, err := scan(ctx, dataDir, name, options.All, func(index uint64, b *event.Batch) error {
			return dumpBatch(buffered, name, index, b, options.JSON)
		})
		if err != nil || len(report.Damage) == 0 {
			return err
		}
		return fmt.Errorf("channel.%s is damaged:\n  %s", name, strings.Join(report.Damage, "\n  "))
	})
	return errors.Join(err, buffered.Flush())
}

func dumpBatch(out io.Writer, channel string, index uint64, b *event.Batch, asJSON bool) (err error) {
	type dumped struct {
		Channel string `json:"channel"`
		Entry   uint64 `json:"entry"`
		shown.Event
	}
	for i := 0; i < b.Len() && err == nil; i++ {
		if asJSON {
			err = shown.PrintJSON(out, dumped{channel, index, shown.EventAt(b, i)})
		} else {
			_, err = fmt.Fprintf(out, "%s\n", b.Body(i))
		}
	}
	return err
}

// eachChannel goes on after an error, so that one bad channel hides nothing of the others.
func eachChannel(dataDir, only string, work func(name string) error) error {
	entries, err := os.ReadDir(walstate.ChannelsDir(dataDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var names []string
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	switch {
	case len(names) == 0:
		return fmt.Errorf("%s holds no WAL channel", dataDir)
	case only != "" && !slices.Contains(names, only):
		return fmt.Errorf("%s holds no WAL channel %q, only: %s", dataDir, only, strings.Join(names, ", "))
	case only != "":
		return work(only)
	}
	for _, name := range names {
		err = errors.Join(err, work(name))
	}
	return err
}

// scan visits a channel's undelivered batches, or all.
func scan(ctx context.Context, dataDir, name string, all bool, visit func(uint64, *event.Batch) error) (walReport, error) {
	report := walReport{Channel: name, Damage: []string{}}
	snapshot, err := walstate.Inspect(filepath.Join(walstate.ChannelsDir(dataDir), name), report.note)
	if err != nil {
		return report, err
	}
	if snapshot.CursorError != nil {
		report.Damage = append(report.Damage, snapshot.CursorError.Error())
	}
	report.Dir, report.Bytes = snapshot.Dir, snapshot.Size()
	from := seglog.Position{Index: snapshot.Next}
	if all {
		from.Index = 0
	}
	reader := snapshot.NewReader(from)
	defer reader.Close()
	for ctx.Err() == nil {
		entry, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return report, nil
		}
		if err == nil {
			err = report.read(entry, entry.Index >= snapshot.Next, visit)
		}
		if err != nil {
			return report, err
		}
	}
	return report, context.Cause(ctx)
}

func (r *walReport) read(entry seglog.Entry, undelivered bool, visit func(uint64, *event.Batch) error) error {
	b, err := event.Decode(entry.Data)
	if err != nil {
		return fmt.Errorf("channel.%s, entry %d: %w", r.Channel, entry.Index, err)
	}
	defer b.Release()
	r.Batches++
	if undelivered {
		r.UndeliveredBatches++
		r.UndeliveredEvents += b.Len()
	}
	return visit(entry.Index, b)
}

func (r *walReport) note(d seglog.Damage) {
	if d.Torn {
		r.TornBytes += d.Bytes
		return
	}
	r.Damage = append(r.Damage, d.String())
}
